package differential

import (
	"slices"
	"strings"
)

// options returns the query of a write.
func (e *episode) options() string {
	query := "?fieldManager=" + pick(e, "one", "two", "kubectl")
	if e.IntN(10) == 0 {
		query += "&dryRun=All"
	}
	return query
}

// change returns an edit of the metadata, or of the rest of the object outside its status.
func (e *episode) change() edit {
	if drawn := pick(e, e.edits...); e.IntN(2) == 0 && !within("status")(drawn) {
		return drawn
	}
	owner := object{"apiVersion": "v1", "kind": "ConfigMap", "name": pick(e, "a", "b"), "uid": pick(e, "u1", "u2")}
	return pick(e,
		set(pick[any](e, "a", "b", nil), "metadata", "labels", "tier"),
		set(pick[any](e, "a", "b", nil), "metadata", "labels", "tier"),
		set(pick[any](e, "a", "b", nil), "metadata", "annotations", "note"),
		set(pick[any](e, list{"example.com/a"}, list{"example.com/b", "example.com/a"}, list{"orphan"}, nil), "metadata", "finalizers"),
		set(pick[any](e, list{owner}, nil), "metadata", "ownerReferences"),
	)
}

// variant returns the sample under a name, with a few changes.
func (e *episode) variant(name string) object {
	o := edited(e.sample, set(name, "metadata", "name"), set(e.mark, "metadata", "labels", "episode"))
	for range e.IntN(3) {
		o = edited(o, e.change())
	}
	return o
}

// identity returns no more of an object than an apply needs.
func (e *episode) identity(name string) object {
	return object{"apiVersion": e.sample["apiVersion"], "kind": e.Kind, "metadata": object{"name": name}}
}

func (e *episode) send(step string, r request) { e.do(step, func(side) request { return r }) }

func (e *episode) create(name string) {
	e.send("create", post(e.collection+e.options(), e.variant(name)))
}

func (e *episode) apply(name string) {
	intent := e.variant(name)
	if e.sometimes() {
		intent = edited(e.identity(name), set(e.mark, "metadata", "labels", "episode"), e.change())
	}
	e.send("apply", patch(e.path(name)+e.options()+pick(e, "", "&force=true"), applyPatch, intent))
}

func (e *episode) update(name string) {
	current, known := e.seen[name]
	if !known || e.sometimes() {
		e.send("update", put(e.path(name)+e.options(), e.variant(name)))
		return
	}
	query := e.options()
	edits := []edit{e.change(), pick(e,
		e.change(), e.change(), e.change(), set(nil, "metadata", "managedFields"), set(list{object{}}, "metadata", "managedFields"),
		set(nil, "metadata", "resourceVersion"), set("1", "metadata", "resourceVersion"),
	)}
	e.do("update", func(s side) request { return put(e.path(name)+query, edited(current[s], edits...)) })
}

// asPatch returns the merge patch that makes an edit, which has the whole of any list on the way.
func (e *episode) asPatch(change edit) object {
	at, value := change.path, change.value
	if i := slices.IndexFunc(at, func(step any) bool { _, index := step.(int); return index }); i >= 0 {
		at = at[:i]
		value = dig[any](edited(e.sample, change), at...)
	}
	for _, step := range slices.Backward(at) {
		value = object{dig[string](step): value}
	}
	return dig[object](value)
}

func (e *episode) merge(name string) {
	e.send("merge", patch(e.path(name)+e.options(), mergePatch, e.asPatch(e.change())))
}

func (e *episode) strategic(name string) {
	body := e.asPatch(e.change())
	if e.sometimes() {
		body = object{"metadata": pick(e,
			object{"$deleteFromPrimitiveList/finalizers": list{"example.com/a"}},
			object{"$setElementOrder/finalizers": list{"example.com/a", "example.com/b"}, "finalizers": list{"example.com/b"}},
			object{"ownerReferences": list{object{"$patch": "delete", "uid": "u1"}}},
			object{"annotations": object{"$patch": "replace", "other": "a"}},
		)}
	}
	e.send("strategic", patch(e.path(name)+e.options(), strategicPatch, body))
}

func (e *episode) jsonPatch(name string) {
	change := e.change()
	operations := list{object{"op": pick(e, "add", "add", "replace"), "path": change.path.pointer(), "value": change.value}}
	if change.value == nil {
		operations = list{object{"op": "remove", "path": change.path.pointer()}}
	}
	if e.sometimes() {
		operations = append(operations, pick(e,
			object{"op": "test", "path": "/metadata/labels/tier", "value": pick[any](e, "a", nil)},
			object{"op": "copy", "from": "/metadata/labels", "path": "/metadata/annotations"},
			object{"op": "move", "from": "/metadata/labels/tier", "path": "/metadata/labels/former"},
		))
	}
	e.send("json", patch(e.path(name)+e.options(), jsonPatch, operations))
}

func (e *episode) status(name string) {
	change := pick(e, e.edits...)
	for range 20 {
		if !within("status")(change) {
			change = pick(e, e.edits...)
		}
	}
	// What is sent outside the status has to be ignored, or kept, alike.
	own, beside := e.path(name, "status")+e.options(), e.change()
	current, known := e.seen[name]
	switch way := e.IntN(3); {
	case way == 0 && known:
		current = e.withStatus(current)
		e.do("update/status", func(s side) request { return put(own, edited(current[s], change, beside)) })
	case way == 1:
		e.send("patch/status", patch(own, pick(e, mergePatch, strategicPatch), e.asPatch(pick(e, change, change, beside))))
	default:
		intent := edited(e.identity(name), set(e.sample["status"], "status"), change, beside)
		e.send("apply/status", patch(own+pick(e, "", "&force=true"), applyPatch, intent))
	}
}

func (e *episode) scale(name string) {
	own := e.path(name, "scale") + e.options()
	scale := object{"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": object{"name": name}, "spec": object{"replicas": e.IntN(5) - 1}}
	e.send("scale", pick(e,
		put(own, scale),
		put(own, edited(scale, set("1", "metadata", "resourceVersion"))),
		patch(own, pick(e, mergePatch, strategicPatch), object{"spec": scale["spec"]}),
		patch(own+pick(e, "", "&force=true"), applyPatch, scale),
	))
}

func (e *episode) bind(name string) {
	e.send("bind", post(e.path(name, "binding"), object{"metadata": object{"name": name}, "target": object{"name": "elsewhere"}}))
}

func (e *episode) delete(name string) {
	options := object{}
	for range e.IntN(3) {
		options = edited(options, pick(e,
			set(pick(e, "Orphan", "Foreground", "Background"), "propagationPolicy"),
			set(pick(e, "Orphan", "Foreground", "Background"), "propagationPolicy"),
			set(pick(e, true, false), "orphanDependents"),
			set(pick(e, 0, 1000, 2000), "gracePeriodSeconds"),
			set(list{"All"}, "dryRun"),
		))
	}
	if e.sometimes() {
		r := remove(e.selecting(pick(e, "", ",tier=a")), options)
		deleted := e.do("deletecollection", func(side) request { return r })
		e.swept = e.swept || len(dig[list](deleted[peer].body, "items")) > 1
		clear(e.seen)
		return
	}
	condition := pick(e, "", "", "", "uid", "resourceVersion", "wrong uid", "wrong resourceVersion")
	e.do("delete", func(s side) request {
		field, wrong := strings.CutPrefix(condition, "wrong ")
		value := dig[any](e.seen[name][s], "metadata", field)
		if wrong {
			value = "1"
		}
		return remove(e.path(name), edited(options, set(value, "preconditions", field)))
	})
}

// release takes the finalizers off, as their controllers would.
func (e *episode) release(name string) {
	if current, known := e.seen[name]; known && e.has("finalize") && e.IntN(2) == 0 {
		e.do("finalize", func(s side) request { return put(e.path(name, "finalize"), edited(current[s], set(nil, "spec"))) })
		return
	}
	e.send("merge", patch(e.path(name), mergePatch, `{"metadata":{"finalizers":null}}`))
}
