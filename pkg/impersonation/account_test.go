package impersonation_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/impersonation"
)

func TestParseAccount(t *testing.T) {
	for text, want := range map[string]impersonation.Account{
		"deployer":                           {Name: "deployer"},
		" deployer\n":                        {Name: "deployer"},
		"web.v2":                             {Name: "web.v2"},
		"ops:deployer":                       {Namespace: "ops", Name: "deployer"},
		"system:serviceaccount:ops:deployer": {Namespace: "ops", Name: "deployer"},
		"system:serviceaccount":              {Namespace: "system", Name: "serviceaccount"},
	} {
		got, err := impersonation.ParseAccount(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
		assert.True(t, impersonation.SameAccount(text, got.String()), text)
	}
}

func TestParseAccountRefusesImpossibleNames(t *testing.T) {
	for text, cause := range map[string]string{
		"": "a name is", "Deployer": "a name is", "my_account": "a name is", "two words": "a name is", "dep*": "a name is",
		"ops:": "a name is", "ops/deployer": "a name is", "a\r\nImpersonate-Group": "a name is",
		strings.Repeat("a", 254): "a name is", strings.Repeat("a-", 1<<19): "a name is",
		":deployer": "a namespace is", "my.ops:deployer": "a namespace is",
		"a:b:c": "too many colons", "system:serviceaccounts:ops:deployer": "too many colons",
		"system:serviceaccount:deployer": "lacks a namespace",
	} {
		_, err := impersonation.ParseAccount(text)
		require.ErrorContains(t, err, cause)
		assert.Equal(t, impersonation.InvalidMapping, diagnosis.From(err).Reason)
		assert.ErrorContains(t, err, "Write NAME, NAMESPACE:NAME or")
	}
}

func TestSameAccount(t *testing.T) {
	assert.True(t, impersonation.SameAccount("ops:deployer", "system:serviceaccount:ops:deployer"))
	assert.False(t, impersonation.SameAccount("ops:deployer", "deployer"))
	assert.True(t, impersonation.SameAccount("Not_Valid", "Not_Valid"), "a broken mapping must stay removable")
	assert.False(t, impersonation.SameAccount("Not_Valid", "Nor_This"))
}
