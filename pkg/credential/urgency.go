package credential

import "context"

// urgency travels in the context, so that it reaches every shared credential a token is made from.
type urgency int

const (
	routine urgency = iota
	// ahead: this is part of a refresh that nobody waits for, so it can wait for the ones it sets off.
	ahead
	// asked: a person is waiting, and a remembered failure may already have been mended.
	asked
	// rejected: a server refused a token made from what is cached.
	rejected
)

type urgencyKey struct{}

// WithoutBackoff makes Get try again though the last failure is recent, at most once a second.
func WithoutBackoff(ctx context.Context) context.Context {
	return withUrgency(ctx, asked)
}

func withUrgency(ctx context.Context, u urgency) context.Context {
	return context.WithValue(ctx, urgencyKey{}, u)
}

func urgencyOf(ctx context.Context) urgency {
	u, _ := ctx.Value(urgencyKey{}).(urgency)
	return u
}
