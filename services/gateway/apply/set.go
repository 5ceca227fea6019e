package apply

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/pipeline"
	"wherry.dev/wherry/services/gateway/readiness"
	"wherry.dev/wherry/services/gateway/replica"
)

// A set is known by its name and the request's namespace, so that one file can be applied and
// pruned in two namespaces under one name.
const (
	setLabel          = "wherry.dev/set"
	setNamespaceLabel = "wherry.dev/set-namespace"
)

func (a Applier) membership() labels.Set {
	return labels.Set{setLabel: a.Set, setNamespaceLabel: a.Namespace}
}

// enrol labels an object with the request's set or, if it names none, keeps it in the one that it
// is in. current is nil for an object with a generated name.
func (a Applier) enrol(intent, current metav1.Object) {
	membership := a.membership()
	if a.Set == "" {
		if current == nil || !isMember(current) {
			return
		}
		membership = labels.Set{setLabel: current.GetLabels()[setLabel], setNamespaceLabel: current.GetLabels()[setNamespaceLabel]}
	}
	all := map[string]string{}
	maps.Copy(all, intent.GetLabels())
	maps.Copy(all, membership)
	intent.SetLabels(all)
}

// isMember tells an object that was applied with a set's label from one that has merely had it
// copied, as Endpoints have their Service's.
func isMember(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		owned := fieldpath.NewSet()
		return entry.Operation == metav1.ManagedFieldsOperationApply &&
			owned.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) == nil &&
			owned.Has(fieldpath.MakePathOrDie("metadata", "labels", setLabel))
	})
}

// prune deletes the members of the set that are not among those kept.
func (a Applier) prune(tx *pipeline.Tx, kept []outcome) (gone []outcome, err error) {
	needed := map[string]bool{}
	holders := map[string]bool{}
	for _, o := range kept {
		needed[replica.Key(o.Kind.Resource(), o.Namespace, o.Name)] = true
		holders[replica.Key(kinds.Namespace.Resource(), "", o.Namespace)] = true
		holders[replica.Key(kinds.CustomResourceDefinition.Resource(), "", o.Kind.Resource())] = true
	}
	for _, kind := range a.Pipeline.Kinds.Stored() {
		labelled, err := tx.Scan(replica.Selection{Kind: kind, Labels: labels.SelectorFromValidatedSet(a.membership())})
		if err != nil {
			return nil, err
		}
		for _, stored := range slices.DeleteFunc(labelled, func(o *replica.Object) bool { return needed[o.Key] }) {
			target := pipeline.Target{Kind: kind}
			_, target.Namespace, target.Name = replica.SplitKey(stored.Key)
			object, err := tx.Get(target)
			mayDelete, deleteErr := a.may(tx, "delete", target)
			mayGet, getErr := a.may(tx, "get", target)
			switch err := cmp.Or(err, deleteErr, getErr); {
			case err != nil:
				return nil, err
			case object == nil || object.GetDeletionTimestamp() != nil || !isMember(object):
			// Anybody can label an object of their own, which must neither show nor stop another's apply.
			case !mayDelete && !mayGet:
			case !mayDelete:
				tx.Warn(kind.Ref(target.Name) + " has left the file but is not pruned, because you may not delete it")
			case holders[stored.Key]:
				tx.Warn(kind.Ref(target.Name) + " has left the file but is not pruned, because objects of the file would go with it")
			default:
				if err := remove(tx, target); err != nil {
					return nil, fmt.Errorf("pruning %s: %w", kind.Ref(target.Name), err)
				}
				gone = append(gone, outcome{readiness.Subject{Kind: kind, Namespace: target.Namespace, Name: target.Name}, pruned})
			}
		}
	}
	return gone, nil
}

func (a Applier) may(tx *pipeline.Tx, verb string, target pipeline.Target) (bool, error) {
	ctx, user := tx.Caller()
	allowed, _, err := a.Pipeline.Authorizer.Decide(ctx, user, target.Action(verb))
	return allowed, err
}
