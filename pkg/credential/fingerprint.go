package credential

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"strings"
)

// Fingerprint changes when one of the files or an environment variable with the prefix does.
// As part of a Key it makes a cluster's next token start from what is there now.
func Fingerprint(envPrefix string, files ...string) string {
	state := make([]byte, 0, 1024)
	for _, variable := range os.Environ() {
		if strings.HasPrefix(variable, envPrefix) {
			state = append(append(state, variable...), 0)
		}
	}
	for _, file := range files {
		// By content: a Secret volume may swap a file for one of the same size within a clock tick.
		content, err := os.ReadFile(file)
		if state = append(append(state, file...), 0); err == nil {
			sum := sha256.Sum256(content)
			state = append(state, sum[:]...)
		}
	}
	sum := sha256.Sum256(state)
	return hex.EncodeToString(sum[:16])
}
