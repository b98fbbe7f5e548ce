package credential

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// Claims are those of a JWT that we hold ourselves. Nothing verifies them: they are for messages.
type Claims struct {
	Issuer    string  `json:"iss"`
	Subject   string  `json:"sub"`
	IssuedAt  float64 `json:"iat"`
	ExpiresAt float64 `json:"exp"`
	// Tenant and Application are Entra ID's.
	Tenant      string `json:"tid"`
	Application string `json:"appid"`
}

// ClaimsOf returns none for a token that is no JWT.
func ClaimsOf(token Secret) (claims Claims) {
	if parts := strings.Split(string(token), "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
		_ = json.Unmarshal(payload, &claims) // a claim of another type stays empty
	}
	return claims
}
