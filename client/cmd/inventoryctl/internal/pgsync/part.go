package pgsync

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

// maxPartBytes is twice the largest answer to ReadCopy.
const maxPartBytes = 128 << 20

// The options of both are valid, so neither can fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithEncoderConcurrency(workers))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxPartBytes), zstd.WithDecoderConcurrency(1))
		return decoder
	})
)

// encodePart returns the columns data and checksum of inventory.backup_parts.
func encodePart(response *inventoryv1.ReadCopyResponse) (data, checksum []byte, _ error) {
	plain, err := response.MarshalVT()
	if err != nil {
		return nil, nil, err
	}
	data = compressor().EncodeAll(plain, make([]byte, 0, len(plain)/4))
	sum := sha256.Sum256(data)
	return data, sum[:], nil
}

func decodePart(data, checksum []byte) (*inventoryv1.ReadCopyResponse, error) {
	if sum := sha256.Sum256(data); !bytes.Equal(sum[:], checksum) {
		return nil, errors.New("its checksum is wrong")
	}
	plain, err := decompressor().DecodeAll(data, nil)
	if err != nil {
		return nil, err
	}
	response := new(inventoryv1.ReadCopyResponse)
	return response, response.UnmarshalVT(plain)
}

func bytesOf(pieces []*inventoryv1.CopyPiece) (total int64) {
	for _, piece := range pieces {
		total += int64(len(piece.GetData()))
	}
	return total
}

// firstWhole returns the index of the first whole piece, or -1.
func firstWhole(pieces []*inventoryv1.CopyPiece) int {
	return slices.IndexFunc(pieces, (*inventoryv1.CopyPiece).GetWhole)
}
