package index

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
)

const idField = "id"

var errBadRecord = errors.New("the stored value is not a record")

// A Row maps field names to a string, an int64 or a bool. One that was read also has its "id".
type Row map[string]any

// UnmarshalJSON keeps numbers as text, since a long does not fit a float.
func (r *Row) UnmarshalJSON(raw []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(r))
}

// A record is one user's rows of one kind. Fields stay encoded until they are asked for,
// so those that this server's table does not know pass through it unharmed.
type record struct {
	lastID uint64 // Ids are never used twice.
	rows   []storedRow
}

type storedRow struct {
	id     uint64
	fields []byte
}

func cutNumber(b []byte) (n uint64, rest []byte, err error) {
	n, size := binary.Uvarint(b)
	if size <= 0 {
		return 0, nil, errBadRecord
	}
	return n, b[size:], nil
}

func cutBytes(b []byte) (value, rest []byte, err error) {
	n, b, err := cutNumber(b)
	if err != nil || n > uint64(len(b)) {
		return nil, nil, errBadRecord
	}
	return b[:n], b[n:], nil
}

func appendBytes(dst, value []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

func parseRecord(b []byte) (r record, err error) {
	if len(b) > 0 {
		r.lastID, b, err = cutNumber(b)
	}
	r.rows = make([]storedRow, 0, min(r.lastID, uint64(len(b)/64))+1) // A guess, which fits the mail index.
	for err == nil && len(b) > 0 {
		var row storedRow
		if row.id, b, err = cutNumber(b); err == nil {
			row.fields, b, err = cutBytes(b)
			r.rows = append(r.rows, row)
		}
	}
	return r, err
}

func (r *record) find(id int64) *storedRow {
	for i := range r.rows {
		if r.rows[i].id == uint64(id) {
			return &r.rows[i]
		}
	}
	return nil
}

func (r *record) encode() []byte {
	size := binary.MaxVarintLen64
	for _, row := range r.rows {
		size += len(row.fields) + 6
	}
	b := binary.AppendUvarint(make([]byte, 0, size), r.lastID)
	for _, row := range r.rows {
		b = appendBytes(binary.AppendUvarint(b, row.id), row.fields)
	}
	return b
}

// eachField visits a row's fields. Each is a tag (number<<2 | type) and a counted value.
func eachField(fields []byte, visit func(tag uint64, value []byte) error) error {
	for len(fields) > 0 {
		tag, rest, err := cutNumber(fields)
		if err != nil {
			return err
		}
		var value []byte
		if value, fields, err = cutBytes(rest); err != nil {
			return err
		}
		if err := visit(tag, value); err != nil {
			return err
		}
	}
	return nil
}

// find returns the field's encoded value in a row, which is empty if the row predates the field.
func (f field) find(row storedRow) (found []byte, err error) {
	err = eachField(row.fields, func(tag uint64, value []byte) error {
		if tag == f.tag() {
			found = value
		}
		return nil
	})
	return found, err
}

func (f field) tag() uint64 { return f.number<<2 | uint64(f.typ) }

// decode gives every field of the kind. One that the row predates is "", 0 or false.
func (k *kind) decode(stored storedRow) (Row, error) {
	row := make(Row, len(k.byName)+1)
	row[idField] = int64(stored.id)
	err := eachField(stored.fields, func(tag uint64, value []byte) error {
		f, known := k.byNumber[tag>>2]
		switch {
		case !known:
		case f.typ != fieldType(tag&3):
			return fmt.Errorf("the field table calls %s.%s a %s, but it was stored as another type", k.name, f.name, typeNames[f.typ])
		case f.typ == stringType:
			row[f.name] = string(value)
		case f.typ == longType:
			row[f.name], _ = binary.Varint(value)
		default:
			row[f.name] = len(value) > 0
		}
		return nil
	})
	if len(row) <= len(k.byName) {
		for name, f := range k.byName {
			if row[name] == nil {
				row[name] = [...]any{stringType: "", longType: int64(0), bitType: false}[f.typ]
			}
		}
	}
	return row, err
}

// merge returns a row's fields with some of them changed.
func (k *kind) merge(fields []byte, changes Row) (merged []byte, err error) {
	err = eachField(fields, func(tag uint64, value []byte) error {
		f, known := k.byNumber[tag>>2]
		if _, changed := changes[f.name]; !known || !changed {
			merged = appendBytes(binary.AppendUvarint(merged, tag), value)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for name, change := range changes {
		if name == idField {
			continue
		}
		f, known := k.byName[name]
		if !known {
			return nil, rpc.Refuse("the field table has no field %q in %s", name, k.name)
		}
		value, ok := f.encode(change)
		if !ok {
			return nil, rpc.Refuse("%s.%s must be a %s", k.name, name, typeNames[f.typ])
		}
		merged = appendBytes(binary.AppendUvarint(merged, f.tag()), value)
	}
	return merged, nil
}

func (f field) encode(value any) (encoded []byte, ok bool) {
	switch value := value.(type) {
	case string:
		return []byte(value), f.typ == stringType
	case int64:
		return binary.AppendVarint(nil, value), f.typ == longType
	case json.Number:
		n, err := value.Int64()
		return binary.AppendVarint(nil, n), f.typ == longType && err == nil
	case bool:
		if value {
			encoded = []byte{1}
		}
		return encoded, f.typ == bitType
	}
	return nil, false
}
