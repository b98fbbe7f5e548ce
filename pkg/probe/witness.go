package probe

import (
	"context"
	"fmt"
	"hash/fnv"

	authorizationv1 "k8s.io/api/authorization/v1"
)

// witness repeats one request of a full check, and reports whether the answer is still the same.
type witness func(context.Context, *client) (bool, error)

// factsEvery is how often a probe looks at the version or the identity, which rarely change,
// rather than at a right.
const factsEvery = 5

// witnesses take turns, so that a healthy cluster costs one request a probe.
type witnesses struct {
	facts, rights []witness
	turn          int
}

func (w *witnesses) next() witness {
	w.turn++
	if len(w.rights) == 0 {
		return w.facts[w.turn%len(w.facts)]
	}
	if w.turn%factsEvery == 0 {
		return w.facts[w.turn/factsEvery%len(w.facts)]
	}
	return w.rights[(w.turn-w.turn/factsEvery)%len(w.rights)]
}

func versionWitness(version string) witness {
	return func(ctx context.Context, c *client) (bool, error) {
		now, err := c.serverVersion(ctx)
		return now == version, err
	}
}

func identityWitness(apiVersion, identity string) witness {
	return func(ctx context.Context, c *client) (bool, error) {
		now, err := c.whoAmI(ctx, apiVersion)
		return now == identity, err
	}
}

func rightWitness(ask question, r right) witness {
	return func(ctx context.Context, c *client) (bool, error) { return ask(c, ctx, r) }
}

func denialWitness(ask question, r right) witness {
	return func(ctx context.Context, c *client) (bool, error) {
		allowed, err := ask(c, ctx, r)
		return !allowed, err
	}
}

func rulesWitness(scope string, known uint64) witness {
	return func(ctx context.Context, c *client) (bool, error) {
		status, err := c.rules(ctx, scope)
		return digest(status) == known, err
	}
}

// digest does not depend on the order of the rules, which the server does not keep.
func digest(status authorizationv1.SubjectRulesReviewStatus) (sum uint64) {
	for _, rule := range status.ResourceRules {
		hash := fnv.New64a()
		_, _ = fmt.Fprint(hash, rule.Verbs, rule.APIGroups, rule.Resources, rule.ResourceNames)
		sum += hash.Sum64()
	}
	return sum
}
