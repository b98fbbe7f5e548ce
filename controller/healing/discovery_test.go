package healing

import (
	"testing"

	"github.com/argoproj/gitops-engine/pkg/utils/kube"
	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestAChangedCRDRemovesNoAPIOfAnotherGroup(t *testing.T) {
	in := func(groups ...string) (apis []kube.APIResourceInfo) {
		for _, group := range groups {
			apis = append(apis, kube.APIResourceInfo{GroupKind: schema.GroupKind{Group: group}, GroupVersionResource: schema.GroupVersionResource{Group: group}})
		}
		return apis
	}
	assert.Equal(t, in("apps", "added", "aggregated"), withOtherGroups(in("apps", "added"), in("apps", "aggregated", "removed"), sets.New("added", "removed")))
}
