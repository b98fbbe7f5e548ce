package credential

import (
	"context"
	"sync"
	"time"
)

// sources notes when the first of the expiring credentials that a fetch has read is due for a refresh.
type sources struct {
	mu  sync.Mutex
	due time.Time
}

type sourcesKey struct{}

func noteSource(ctx context.Context, source *held) {
	s, _ := ctx.Value(sourcesKey{}).(*sources)
	if s == nil || source == nil || source.expiry.IsZero() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.due.IsZero() || source.refreshAt.Before(s.due) {
		s.due = source.refreshAt
	}
}

// GetDerived is GetToken for a token that is made from cached credentials, with no call of its own.
// It is made again when they are due. Nothing else reads them, so they would otherwise be refreshed
// only at its own pace, with little of their life left to outlast an outage of the cloud.
func GetDerived(ctx context.Context, c *Cache, key Key, derive func(context.Context) (*Token, error)) (*Token, error) {
	return Get(ctx, c, key, func(ctx context.Context) (item Item[*Token], err error) {
		var read sources
		if item.Value, err = derive(context.WithValue(ctx, sourcesKey{}, &read)); err != nil {
			return item, err
		}
		read.mu.Lock()
		defer read.mu.Unlock()
		if item.Expiry = item.Value.Expiry; !read.due.IsZero() {
			item.MaxAge = max(read.due.Sub(c.Now()), minInterval)
		}
		return item, nil
	})
}
