// Package backup is the format of a backup: the stream of objects, the archive of a volume, and the
// file that holds them. docs/backup.md describes it.
package backup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"time"
)

// Format is the one that is written. Every earlier one stays readable.
const Format = 1

// Header starts the stream of objects.
type Header struct {
	Format   int       `json:"format"`
	Taken    time.Time `json:"taken"`
	Revision int64     `json:"revision"`
	// Records is how many follow.
	Records      int          `json:"records"`
	PodRange     netip.Prefix `json:"podRange"`
	ServiceRange netip.Prefix `json:"serviceRange"`
	// AuthorityCert and AuthorityKey are in PEM. The key that signs tokens derives from the second.
	AuthorityCert []byte `json:"authorityCert"`
	AuthorityKey  []byte `json:"authorityKey"`
	// Volumes are the Docker volumes that the objects name, and Foreign the PersistentVolumes of other kinds.
	Volumes []Volume `json:"volumes"`
	Foreign []string `json:"foreign"`
}

// Volume is a claim's Docker volume.
type Volume struct {
	Handle string `json:"handle"`
	Engine string `json:"engine"`
	// Owner reads like "claim shop/data".
	Owner string `json:"owner"`
}

// Record is one key of the store, with its body decrypted.
type Record struct {
	Key  string `json:"key"`
	Body []byte `json:"body"`
}

// Report says what a restore has done, or would do.
type Report struct {
	Objects  int   `json:"objects"`
	Revision int64 `json:"revision,omitempty"`
	// MissingNodes are the backup's nodes that this cluster does not have.
	MissingNodes []string `json:"missingNodes,omitempty"`
}

// WriteObjects writes a line of JSON for the header, and one for each record.
func WriteObjects(w io.Writer, header Header, records []Record) error {
	header.Format, header.Records = Format, len(records)
	encoder := json.NewEncoder(w)
	err := encoder.Encode(header)
	for i := 0; err == nil && i < len(records); i++ {
		err = encoder.Encode(records[i])
	}
	return err
}

// ReadObjects calls each for every record, and fails unless they were all there.
func ReadObjects(r io.Reader, each func(Record) error) (header Header, err error) {
	decoder := json.NewDecoder(r)
	if err := decoder.Decode(&header); err != nil {
		return header, fmt.Errorf("reading the backup's header: %w", err)
	}
	if header.Format < 1 {
		return header, errors.New("the backup's header names no format")
	}
	if header.Format > Format {
		return header, fmt.Errorf("the backup has format %d and this Wherry reads only up to %d: use the newer one that made it", header.Format, Format)
	}
	for i := range header.Records {
		var record Record
		if err := decoder.Decode(&record); err != nil {
			return header, fmt.Errorf("reading object %d of the backup's %d: %w", i+1, header.Records, err)
		}
		if err := each(record); err != nil {
			return header, err
		}
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return header, errors.Join(fmt.Errorf("the backup does not end after its %d objects", header.Records), err)
	}
	return header, nil
}
