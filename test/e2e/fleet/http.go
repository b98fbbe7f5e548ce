package fleet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
)

// HTTPError is an answer whose status is not 200.
type HTTPError struct {
	StatusCode int
	Body       string
}

// Error gives the status and the body.
func (e *HTTPError) Error() string { return fmt.Sprintf("HTTP %d: %s", e.StatusCode, e.Body) }

func send(ctx context.Context, method, url string, header http.Header, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, header)
	response, err := directClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s %s: %w", method, url, &HTTPError{response.StatusCode, string(answer)})
	}
	return answer, err
}

func answersOK(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := send(ctx, http.MethodGet, url, nil, nil)
		return err
	}
}
