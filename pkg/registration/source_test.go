package registration

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Apps refer to these names, so a release must never change them.
func TestEntryNamesAreStable(t *testing.T) {
	assert.Equal(t, "team-a.prod", Source{Cluster, "team-a", "prod"}.EntryName())
	assert.Equal(t, "team-a."+strings.Repeat("x", 39)+"-f3bf2a6750846c5f", Source{Cluster, "team-a", strings.Repeat("x", 63)}.EntryName())
}

func TestEntryNamesAreValidAndUniqueAcrossNamespaces(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	// Few letters and long shared prefixes, so that a careless scheme would collide.
	word := func(maxPadding int, separators string) string {
		text := strings.Repeat("a", 1+random.IntN(2)*random.IntN(maxPadding))
		for range random.IntN(4) {
			text += string(separators[random.IntN(len(separators))]) + string("ab"[random.IntN(2)])
		}
		return text
	}
	owners := map[string]Source{}
	for range 20_000 {
		source := Source{Cluster, word(57, "-"), word(247, "-.")}
		name := source.EntryName()
		require.Empty(t, validation.IsValidLabelValue(name), source)
		require.Empty(t, validation.IsDNS1123Subdomain(source.SecretName()), source)
		if owner, taken := owners[name]; taken {
			require.Equal(t, owner, source)
		}
		owners[name] = source

		parsed, valid := ParseSource(source.String())
		require.True(t, valid)
		require.Equal(t, source, parsed)
	}
}

func TestParseSourceRefusesOtherText(t *testing.T) {
	for _, text := range []string{"", "Cluster/a", "Pod/a/b", "Cluster//b", "Cluster/a.b/c", "Secret/a/b/c", "Secret/a/b,c=d"} {
		_, valid := ParseSource(text)
		assert.False(t, valid, text)
	}
}
