package clients

import (
	"encoding/json"
	"fmt"

	"wherry.dev/wherry/e2e/faults/history"
)

func manifest(key history.Key, value, expected int64) []byte {
	version := ""
	if expected != 0 {
		version = fmt.Sprintf(`, "resourceVersion": "%d"`, expected)
	}
	return fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "ConfigMap", "data": {"value": "%d"}, `+
		`"metadata": {"name": "%s", "labels": {"group": "%d", "selected": "%t"}%s}}`, value, key, key.Group, history.Selected(value), version)
}

// object has what the clients need of a ConfigMap, a list of them, a Status or the answer of /apply.
type object struct {
	Metadata struct {
		Name            string
		ResourceVersion int64 `json:",string"`
	}
	Data struct {
		Value int64 `json:",string"`
	}
	Items    []object
	Code     int
	Revision int64
}

func (o object) read() (key history.Key, entry history.Entry, err error) {
	_, err = fmt.Sscanf(o.Metadata.Name, "g%d-%d", &key.Group, &key.Slot)
	return key, history.Entry{Value: o.Data.Value, Revision: o.Metadata.ResourceVersion}, err
}

func decode(verb history.Verb, body []byte) history.Answer {
	var o object
	err := json.Unmarshal(body, &o)
	answer := history.Answer{Outcome: history.Done}
	switch verb {
	case history.Get:
		o.Items = []object{o}
	case history.Apply:
		answer.Revision = o.Revision
	case history.List, history.Create, history.Update:
		answer.Revision = o.Metadata.ResourceVersion
	}
	for _, item := range o.Items {
		key, entry, unreadable := item.read()
		if unreadable != nil {
			err = unreadable
			break
		}
		answer.Entries[key.Slot] = entry
	}
	if err != nil {
		return history.Answer{Outcome: history.Unexpected, Detail: fmt.Sprintf("%v in %s", err, body)}
	}
	return answer
}
