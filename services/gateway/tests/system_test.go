package tests

import "testing"

func TestTheRangeOfServicesIsShownAsAServiceCIDR(t *testing.T) {
	g, _ := start(t)
	g.Get("/apis/networking.k8s.io/v1/servicecidrs/kubernetes").Want(200, `"cidrs":["10.96.0.0/16"]`)
}
