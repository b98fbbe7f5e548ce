package status

import (
	"crypto/rand"
	"errors"
	"time"

	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
	cacheutil "github.com/argoproj/argo-cd/v2/util/cache"
	appstatecache "github.com/argoproj/argo-cd/v2/util/cache/appstate"
	log "github.com/sirupsen/logrus"
)

const markerLife = 24 * time.Hour

// store keeps statuses in Redis, where argocd-server reads them.
type store struct {
	redis *appstatecache.Cache
	// marker is a key of this process alone. Its loss tells that Redis was flushed or restarted.
	marker         string
	marked, failed bool
}

func newStore(shared *appstatecache.Cache) *store {
	client := shared.Cache.GetClient()
	// The controller's usual client keeps a copy of every value, and skips a write that repeats it.
	if layered, ok := client.(interface{ External() cacheutil.CacheClient }); ok {
		client = layered.External()
	}
	return &store{redis: appstatecache.NewCache(cacheutil.NewCache(client), markerLife), marker: "keyless|status|" + rand.Text()}
}

// write deletes the status if info is nil.
func (s *store) write(server string, info *v1alpha1.ClusterInfo) error {
	return s.redis.SetClusterInfo(server, info)
}

// lostContent is for one goroutine. It is also what logs an outage of Redis, once.
func (s *store) lostContent() (lost bool) {
	err := s.redis.GetItem(s.marker, new(bool))
	if errors.Is(err, cacheutil.ErrCacheMiss) {
		if err = s.redis.SetItem(s.marker, true, markerLife, false); err == nil {
			lost, s.marked = s.marked, true
		}
	}
	if err != nil && !s.failed {
		log.Warnf("Cluster statuses cannot be published until Redis is back: %v", err)
	}
	s.failed = err != nil
	return lost
}
