package pipeline

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"wherry.dev/wherry/services/gateway/kinds"
)

// Definitions makes kinds of CustomResourceDefinitions.
type Definitions interface {
	// Refresh brings the registry as far as the replica is.
	Refresh(context.Context) error
	// Preview returns the kinds that a definition would add once it was stored.
	Preview(definition kinds.Object) ([]*kinds.Kind, error)
}

// Kind returns the kind that a document names, or nil. The transaction's own definitions count.
func (tx *Tx) Kind(name schema.GroupVersionKind) (*kinds.Kind, error) {
	if kind := tx.pipeline.Kinds.ByType(name); kind != nil && kind.Custom == nil {
		return kind, nil
	}
	tx.scanned = append(tx.scanned, kinds.CustomResourceDefinition.Resource())
	if err := tx.pipeline.Definitions.Refresh(tx.ctx); err != nil {
		return nil, err
	}
	for _, key := range tx.order {
		own := tx.staged[key]
		if own.Kind != kinds.CustomResourceDefinition || own.deleted {
			continue
		}
		if own.defines == nil {
			definition, err := tx.Get(own.Target)
			if err != nil {
				return nil, err
			}
			if own.defines, err = tx.pipeline.Definitions.Preview(definition); err != nil {
				return nil, err
			}
		}
		for _, kind := range own.defines {
			if kind.GroupVersionKind == name && kind.Custom.Served() {
				return kind, nil
			}
		}
	}
	return tx.pipeline.Kinds.ByType(name), nil
}

// admitToDefinition lets in a new object of a custom kind while its definition is there to stay.
func (tx *Tx) admitToDefinition(target Target) error {
	if target.Kind.Custom == nil {
		return nil
	}
	home := Target{Kind: kinds.CustomResourceDefinition, Name: target.Kind.Resource()}
	switch metadata, err := tx.metadata(home); {
	case err != nil:
		return err
	case metadata == nil:
		return apierrors.NewNotFound(home.Kind.GroupResource(), home.Name)
	case metadata.DeletionTimestamp != nil:
		return apierrors.NewForbidden(target.Kind.GroupResource(), target.Name, errors.New("create not allowed while custom resource definition is terminating"))
	}
	tx.relyOn(home.key())
	return nil
}
