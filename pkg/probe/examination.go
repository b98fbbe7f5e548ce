package probe

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

var stageOrder = []diagnosis.Stage{
	diagnosis.Config, diagnosis.Credentials, diagnosis.Network, diagnosis.TLS, diagnosis.Authentication, diagnosis.Authorization,
}

// examination is one probe's way through the stages.
type examination struct {
	*Prober
	report     *diagnosis.Report
	credential held
	// lap is when the current stage began.
	lap time.Time
}

func (e *examination) run(ctx context.Context) error {
	if err := e.configure(); err != nil {
		e.Close()
		return err
	}
	e.client.closeIfOld()
	e.pass(diagnosis.Config, "credential: "+e.report.Provider)

	var err error
	if e.credential, err = e.client.obtainCredential(ctx); err != nil {
		return orDiagnosis(err, diagnosis.Credentials, diagnosis.CloudUnavailable, "Check that this pod can reach its cloud's token service.")
	}
	e.report.Identities, e.report.CredentialExpiry = e.credential.identities, e.credential.expiry
	e.report.Warnings = append(e.report.Warnings, e.credential.warnings...)
	e.pass(diagnosis.Credentials, strings.Join(e.credential.identities, " -> "))

	unchanged, err := e.recheck(ctx)
	if err == nil && !unchanged {
		e.healthy, err = e.check(ctx)
	}
	if err != nil {
		return err
	}
	e.report.ServerVersion, e.report.Identity = e.healthy.version, e.healthy.identity
	e.report.Warnings = append(e.report.Warnings, e.healthy.warnings...)
	if certificate := e.client.serverCertificate; certificate != nil && validityOf(certificate).endsSoon() {
		e.report.Warnings = append(e.report.Warnings, *diagnosis.New(diagnosis.TLS, diagnosis.CertificateExpiring,
			"the server's certificate is valid until %s", date(certificate.NotAfter)).WithFix("Renew the API server's certificate."))
	}
	return nil
}

func (e *examination) configure() error {
	config, err := e.target.Config()
	if err == nil {
		if e.report.Provider == "" || config.AuthProvider == nil && config.ExecProvider == nil {
			e.report.Provider = Provider(config)
		}
		if e.client == nil {
			var c *client
			if c, err = newClient(config, e.target.Timeout); err == nil {
				e.client = c
			}
		}
	}
	return orDiagnosis(err, diagnosis.Config, diagnosis.InvalidConfig, "Correct the cluster's Secret.")
}

func orDiagnosis(err error, stage diagnosis.Stage, reason diagnosis.Reason, fix string) error {
	if err == nil || diagnosis.From(err) != nil {
		return err
	}
	return diagnosis.New(stage, reason, "%v", err).WithFix("%s", fix)
}

func (e *examination) recheck(ctx context.Context) (unchanged bool, err error) {
	if e.healthy == nil || !slices.Equal(e.healthy.identities, e.credential.identities) {
		return false, nil
	}
	unchanged, err = e.healthy.witnesses.next()(ctx, e.client)
	// What a 403 or 404 means depends on the answers to the other questions.
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || err == nil && !unchanged {
		return false, nil
	}
	e.passConnection()
	return unchanged, err
}

func (e *examination) check(ctx context.Context) (*findings, error) {
	found := &findings{identities: e.credential.identities}
	var err error
	found.version, err = e.client.serverVersion(ctx)
	e.passConnection()
	if err != nil {
		return nil, err
	}
	e.report.ServerVersion = found.version
	found.witnesses.facts = []witness{versionWitness(found.version)}
	if err := e.authenticate(ctx, found); err != nil {
		return nil, err
	}
	return found, e.authorize(ctx, found)
}

func (e *examination) authenticate(ctx context.Context, found *findings) error {
	// Before Kubernetes 1.27 there is neither, and the access reviews prove the credential.
	for _, apiVersion := range []string{"v1", "v1beta1"} {
		identity, err := e.client.whoAmI(ctx, apiVersion)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return err
		}
		found.identity, e.report.Identity = identity, identity
		found.witnesses.facts = append(found.witnesses.facts, identityWitness(apiVersion, identity))
		break
	}
	if found.identity == anonymousUser {
		return anonymous()
	}
	e.pass(diagnosis.Authentication, cmp.Or(found.identity, "the cluster does not say who we are"))
	return nil
}

func (e *examination) authorize(ctx context.Context, found *findings) error {
	if e.target.Needs.Nothing {
		e.pass(diagnosis.Authorization, "not checked")
		return nil
	}
	if e.refused.stands(ctx, e.client, found.identity) {
		return new(e.refused.failure)
	}
	e.refused = nil
	rights := audit{client: e.client, needs: e.target.Needs}
	if err := rights.run(ctx); err != nil {
		return err
	}
	if refused := rights.verdict(cmp.Or(found.identity, "this credential")); refused != nil {
		e.refused = rights.keep(refused, found.identity)
		return refused
	}
	found.witnesses.rights = rights.witnesses
	detail := "may list and watch what the entry needs"
	if refused := Explain(rights.unreviewed, e.client.config); refused != nil {
		detail = "may list what the entry needs"
		found.warnings = append(found.warnings, *diagnosis.New(diagnosis.Authorization, diagnosis.RightsUnknown,
			"lists work, but the right to watch cannot be reviewed: %s", e.client.scrub(refused.Message)).
			WithFix("Bind this identity to the ClusterRole system:basic-user."))
	}
	e.pass(diagnosis.Authorization, detail)
	return nil
}

func (e *examination) pass(stage diagnosis.Stage, detail string) {
	e.record(stage, time.Since(e.lap), detail)
}

func (e *examination) record(stage diagnosis.Stage, took time.Duration, detail string) {
	e.report.Stages = append(e.report.Stages, diagnosis.StageResult{Stage: stage, Millis: millis(took), Detail: detail})
	e.lap = e.lap.Add(took)
}

// passConnection records the stages that the first request went through.
func (e *examination) passConnection() {
	t, config := e.client.timing, e.client.config
	route, trust := hostOf(config), "verified"
	if proxy := proxyOf(config); proxy != "" {
		route += " through the proxy " + proxy
	}
	if config.Insecure || strings.HasPrefix(e.client.base, "http:") {
		trust = "not verified"
	}
	e.record(diagnosis.Network, t.connect, route)
	e.record(diagnosis.TLS, t.handshake, trust)
	if t.connected {
		e.report.LatencyMillis = millis(t.await)
	}
}

func (e *examination) fail(ctx context.Context, err error) {
	failure := diagnosis.From(err)
	if failure == nil && apierrors.IsUnauthorized(err) && e.credential.explainRejection != nil {
		ctx, cancel := context.WithTimeout(ctx, e.target.Timeout)
		defer cancel()
		failure = e.credential.explainRejection(ctx)
	}
	if failure == nil {
		failure = Explain(err, e.client.config)
		failure.Message = e.client.scrub(failure.Message)
	}
	e.report.Failure = failure
	if failure.Stage == diagnosis.Network {
		e.report.LatencyMillis = 0
	}
	if len(failure.Identities) > 0 {
		e.report.Identities = failure.Identities
	}
	// The failure's stage ends the list, and takes the time of whatever was tried after it.
	took := millis(time.Since(e.lap))
	e.report.Stages = slices.DeleteFunc(e.report.Stages, func(s diagnosis.StageResult) bool {
		later := slices.Index(stageOrder, s.Stage) >= slices.Index(stageOrder, failure.Stage)
		if later {
			took += s.Millis
		}
		return later
	})
	e.report.Stages = append(e.report.Stages, diagnosis.StageResult{Stage: failure.Stage, Millis: took})
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
