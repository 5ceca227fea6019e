package apply

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const usualWait, maxWait = 5 * time.Minute, time.Hour

// Options are the parameters of a request.
type Options struct {
	// Namespace is for the documents that name none.
	Namespace string
	DryRun    bool
	Wait      time.Duration
	Manager   string
	Force     bool
	// Set names the group that the objects join. Prune deletes its members that the file lacks.
	Set   string
	Prune bool
	// Follow streams the progress. Like RollbackOnFailure, it implies a wait.
	Follow, RollbackOnFailure bool
}

// ParseOptions reads a query. It refuses a parameter that it does not know: a misspelt dryRun must
// not change the cluster.
func ParseOptions(rawQuery string) (Options, error) {
	o := Options{Namespace: metav1.NamespaceDefault, Manager: "wherry"}
	parsers := map[string]func(string) error{
		"namespace":         text(&o.Namespace, validation.IsDNS1123Label),
		"dryRun":            flag(&o.DryRun),
		"wait":              o.parseWait,
		"fieldManager":      text(&o.Manager, managerFaults),
		"force":             flag(&o.Force),
		"set":               text(&o.Set, validation.IsValidLabelValue),
		"prune":             flag(&o.Prune),
		"follow":            flag(&o.Follow),
		"rollbackOnFailure": flag(&o.RollbackOnFailure),
		"pretty":            flag(new(bool)),
	}
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return o, apierrors.NewBadRequest("the query cannot be read: " + err.Error())
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		parse, known := parsers[name]
		if !known {
			return o, apierrors.NewBadRequest(fmt.Sprintf("there is no parameter %q; there are %s", name, strings.Join(slices.Sorted(maps.Keys(parsers)), ", ")))
		}
		if err := parse(query.Get(name)); err != nil {
			return o, apierrors.NewBadRequest(fmt.Sprintf("the parameter %s=%q is invalid: %v", name, query.Get(name), err))
		}
	}
	if o.Prune && o.Set == "" {
		return o, apierrors.NewBadRequest("prune needs set=NAME, to know which objects it may delete")
	}
	if (o.Follow || o.RollbackOnFailure) && o.Wait == 0 {
		if query.Has("wait") {
			return o, apierrors.NewBadRequest("follow and rollbackOnFailure need a wait that is longer than 0")
		}
		o.Wait = usualWait
	}
	return o, nil
}

// text leaves the default in place of an empty value.
func text(into *string, faultsOf func(string) []string) func(string) error {
	return func(value string) error {
		if value == "" {
			return nil
		}
		if faults := faultsOf(value); len(faults) > 0 {
			return errors.New(faults[0])
		}
		*into = value
		return nil
	}
}

func flag(into *bool) func(string) error {
	return func(value string) (err error) {
		if value == "" || value == metav1.DryRunAll {
			*into = true
		} else if *into, err = strconv.ParseBool(value); err != nil {
			return errors.New("must be true or false")
		}
		return nil
	}
}

func (o *Options) parseWait(value string) (err error) {
	if value == "" {
		o.Wait = usualWait
	} else if o.Wait, err = time.ParseDuration(value); err != nil || o.Wait < 0 || o.Wait > maxWait {
		return errors.New("must be a duration with a unit, such as 60s or 5m, of at most 1h")
	}
	return nil
}

func managerFaults(manager string) (faults []string) {
	for _, fault := range metavalidation.ValidateFieldManager(manager, field.NewPath("fieldManager")) {
		faults = append(faults, fault.Detail)
	}
	return faults
}
