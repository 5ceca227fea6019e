package differential

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

// TestOddRequests varies what is around the object: the method, the path, the query, the headers
// and the encoding. None of that depends on the kind, so one built-in kind and one custom kind do.
func TestOddRequests(t *testing.T) {
	eachSample(t, func(r *resource) bool { return r.Kind == "Deployment" || r.Kind == "Boat" }, func(s *subject) {
		s.store()
		for _, r := range slices.Concat(s.oddQueries(), s.oddHeaders(), s.oddPaths(), s.oddBodies()) {
			step := strings.NewReplacer(s.collection, "/"+s.Name, strings.Split(s.collection, "/")[5], "N", encode(s.sample), "").Replace(r.String())
			clear(s.told)
			s.ask("request "+step, r)
		}
	})
}

func (s *subject) oddQueries() (all []request) {
	own, fresh := s.path(s.name), edited(s.sample, set("fresh", "metadata", "name"))
	for query := range strings.FieldsSeq(`limit=-1 limit=x limit=0 continue=x resourceVersion=x resourceVersion=-1 resourceVersion=0
		resourceVersionMatch=Exact resourceVersionMatch=x&resourceVersion=1 resourceVersionMatch=Exact&resourceVersion=0
		resourceVersionMatch=NotOlderThan&resourceVersion=1 resourceVersionMatch=NotOlderThan&resourceVersion=1&continue=x
		sendInitialEvents=true sendInitialEvents=true&watch=true watch=true&resourceVersionMatch=Exact&resourceVersion=1
		watch=true&resourceVersionMatch=NotOlderThan watch=false watch=true&timeoutSeconds=1 watch=true&timeoutSeconds=1&resourceVersion=0
		watch=true&timeoutSeconds=1&resourceVersion=x timeoutSeconds=x timeoutSeconds=-1 timeout=x timeout=30s pretty=true surplus=1
		labelSelector=a%3D%3D%3D labelSelector=a%3E1 labelSelector=a%3Ex labelSelector=!a,b fieldSelector=a fieldSelector=a%3Db
		fieldSelector=metadata.name%3D%3Da fieldSelector=metadata.namespace%3Dother fieldSelector=metadata.name%3Da%2Fb`) {
		all = append(all, get(s.collection+"?"+query))
	}
	for query := range strings.FieldsSeq("resourceVersion=x resourceVersion=1 labelSelector=a watch=true") {
		all = append(all, get(own+"?"+query))
	}
	for query := range strings.FieldsSeq("dryRun=x dryRun= fieldValidation=x fieldValidation=strict fieldManager=%00 force=true force=x fieldManager=" + strings.Repeat("a", 129)) {
		query = dryRun + "&" + query
		all = append(all, post(s.collection+query, fresh), put(own+query, s.sample), patch(own+query, mergePatch, "{}"), patch(own+query, applyPatch, s.sample))
	}
	for query := range strings.FieldsSeq("dryRun=x propagationPolicy=x gracePeriodSeconds=x gracePeriodSeconds=-1 orphanDependents=true&propagationPolicy=Orphan uid=x ignoreStoreReadErrorWithClusterBreakingPotential=true") {
		all = append(all, remove(own+dryRun+"&"+query, nil), remove(s.collection+dryRun+"&"+query, nil))
	}
	for include := range strings.FieldsSeq("None Metadata x") {
		all = append(all, get(own+"?includeObject="+include).as(asTable))
	}
	return all
}

func (s *subject) oddHeaders() (all []request) {
	for accept := range strings.FieldsSeq(`*/* application/* text/html text/html,application/json application/yaml application/cbor
		application/json;as=x application/json;as=Table application/json;as=Table;v=v1beta1;g=meta.k8s.io application/yaml;as=Table;v=v1;g=meta.k8s.io
		application/json;as=Table;v=v9;g=meta.k8s.io,application/json application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io
		application/vnd.kubernetes.protobuf application/json;q=0.5,application/yaml ` + asMetadata) {
		all = append(all, get(s.path(s.name)).as(accept), get(s.collection).as(accept), get(s.path("absent")).as(accept))
	}
	fresh := edited(s.sample, set("fresh", "metadata", "name"))
	for media := range strings.FieldsSeq("application/yaml application/json;charset=utf-8 text/plain application/cbor application/vnd.kubernetes.protobuf x " + mergePatch) {
		header := "Content-Type: " + media
		all = append(all, post(s.collection+dryRun, fresh).with(header), patch(s.path(s.name)+dryRun, "", "{}").with(header),
			remove(s.path(s.name), `{"dryRun":["All"]}`).with(header))
	}
	return append(all, get(s.collection).with("Authorization: Bearer wrong"), post(s.collection+dryRun, fresh).with("User-Agent: "))
}

func (s *subject) oddPaths() (all []request) {
	own, everywhere := s.path(s.name), s.root+"/"+s.Name
	for _, path := range []string{s.collection, s.collection + "/", own, own + "/", own + "/status", own + "/scale", own + "/x", own + "/status/x", everywhere + "/" + s.name, s.collection + "x"} {
		all = append(all, get(path), post(path+dryRun, s.sample), put(path+dryRun, s.sample), patch(path+dryRun, mergePatch, "{}"), remove(path+dryRun, nil),
			request{method: http.MethodOptions, path: path})
	}
	return append(all, post(everywhere+dryRun, s.sample), remove(everywhere+dryRun, nil), get(s.path("A_b")), get(s.path("a%25b")),
		get(s.in("absent")), post(s.in("absent")+dryRun, s.sample), patch(s.in("absent")+"/a?fieldManager=a", applyPatch, s.sample),
		get(strings.Replace(s.collection, "/namespaces/", "/watch/namespaces/", 1)+"?timeoutSeconds=1"))
}

func (s *subject) oddBodies() (all []request) {
	own, fresh := s.path(s.name)+dryRun, edited(s.sample, set("fresh", "metadata", "name"))
	for _, text := range []string{"", "{", "[]", "null", "1", "{}", `{"metadata":1}`, `{"metadata":null}`, `{"spec":"x"}`, `{"spec":null}`} {
		all = append(all, post(s.collection+dryRun, text), put(own, text))
		for _, patchType := range []string{jsonPatch, mergePatch, strategicPatch, applyPatch} {
			all = append(all, patch(own+"&fieldManager=a", patchType, text))
		}
	}
	for _, e := range []edit{
		set(nil, "kind"), set(nil, "apiVersion"), set("Other", "kind"), set("apps/v9", "apiVersion"), set("other", "metadata", "namespace"),
		set("other", "metadata", "name"), set("5", "metadata", "resourceVersion"), set("x", "metadata", "resourceVersion"), set("x", "metadata", "uid"),
		set(list{object{"manager": "a"}}, "metadata", "managedFields"), set(1, "metadata", "labels", "a"), set(1, "metadata", "surplus"),
	} {
		change := edited(object{}, e)
		for _, r := range []request{
			post(s.collection+dryRun, edited(fresh, e)), patch(own, mergePatch, change), patch(own+"&fieldManager=a", applyPatch, edited(s.sample, e)),
			patch(s.path("fresh")+dryRun+"&fieldManager=a", applyPatch, edited(fresh, e)),
		} {
			all = append(all, r.with("Case: "+e.String()))
		}
	}
	for _, validation := range []string{"Strict", "Warn", "Ignore"} {
		query := "&fieldManager=a&fieldValidation=" + validation
		for _, odd := range []string{`{"surplus":1,`, `{"spec":{},`} {
			all = append(all, post(s.collection+dryRun+query, odd+encode(fresh)[1:]), patch(own+query, mergePatch, odd+`"spec":{}}`),
				patch(own+query, strategicPatch, odd+`"spec":{}}`), patch(own+query, applyPatch, odd+encode(s.sample)[1:]))
		}
		all = append(all, patch(own+query, jsonPatch, `[{"op":"add","path":"/surplus","value":1}]`))
	}
	for _, operation := range []string{`{}`, `{"op":"x","path":"/a"}`, `{"op":"add","path":"/a/b","value":1}`, `{"op":"add","path":"/metadata/labels"}`,
		`{"op":"remove","path":"/a"}`, `{"op":"replace","path":"/metadata/labels","value":{"a":"b"}}`, `{"op":"test","path":"/kind","value":"x"}`, `{"op":"remove","path":"/metadata"}`} {
		all = append(all, patch(own, jsonPatch, "["+operation+"]"))
	}
	for _, options := range []string{"{", `{"dryRun":["All"],"kind":"Other"}`, `{"dryRun":["All"],"surplus":1}`, `{"dryRun":["All"],"preconditions":{"uid":""}}`} {
		all = append(all, remove(s.path(s.name), options))
	}
	return all
}
