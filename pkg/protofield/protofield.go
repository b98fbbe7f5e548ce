// Package protofield carries our additions to an Argo CD message through its generated protobuf code,
// as one length-delimited field of JSON. Stock clients skip a field that they do not know.
package protofield

import (
	"encoding/json"
	"fmt"
	"reflect"

	"google.golang.org/protobuf/encoding/protowire"
)

// Field is far from the numbers that upstream uses.
const Field = 5001

func encode(value any) []byte {
	if reflect.ValueOf(value).IsZero() {
		return nil
	}
	payload, err := json.Marshal(value)
	if err != nil {
		// Only plain data is ever passed, and generated Size methods cannot fail.
		panic(fmt.Sprintf("protofield: %T cannot be encoded: %v", value, err))
	}
	if text := string(payload); text == "{}" || text == "null" {
		return nil
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, Field, protowire.BytesType), payload)
}

// Size is the number of bytes that Prepend writes. An empty value takes none.
func Size(value any) int { return len(encode(value)) }

// Prepend writes the field so that it ends at buffer[end], and returns where it begins.
// Generated code fills its buffer backwards.
func Prepend(buffer []byte, end int, value any) int {
	field := encode(value)
	return end - copy(buffer[end-len(field):], field)
}

// Read decodes one whole field, tag included, into target. It ignores fields other than ours.
func Read(field []byte, target any) error {
	number, kind, length := protowire.ConsumeTag(field)
	if number != Field || kind != protowire.BytesType {
		return nil
	}
	payload, length := protowire.ConsumeBytes(field[length:])
	if length < 0 {
		return protowire.ParseError(length)
	}
	if err := json.Unmarshal(payload, target); err != nil {
		return fmt.Errorf("protobuf field %d: %w", Field, err)
	}
	return nil
}
