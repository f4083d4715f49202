package doctor

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/client-go/util/cert"
)

// certificates checks the CA that the API server trusts, and the serving
// certificate against it. The scheduler's is proved by use, in the last check.
func (e *exam) certificates(ctx context.Context) Finding {
	if e.hook == nil {
		if e.answered {
			return ok("the API server accepts the webhook's certificate")
		}
		return unchecked("", "they are found through the webhook configuration")
	}
	renew := fmt.Sprintf("See `kubectl -n %s describe certificates`, and that cert-manager and its cainjector run. With a Secret of your own, renew it and set the caBundle to its CA.", e.home)
	authorities, err := cert.ParseCertsPEM(e.hook.CABundle)
	if err != nil {
		return fault(renew, "the webhook configuration has no CA in its caBundle")
	}
	now := time.Now()
	// During a change of CA the bundle also holds the old one.
	newest := slices.MaxFunc(authorities, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	finding := lifetime("the CA", newest, now, renew)
	name := e.servingSecret()
	if finding.Verdict == Fault || name == "" {
		return finding
	}
	secret, err := e.Client.CoreV1().Secrets(e.home).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return fault(renew, "there is no Secret %s/%s", e.home, name)
	} else if err != nil {
		return unreadable("the serving certificate in "+e.home, err)
	}
	host := e.hook.Service.Name + "." + e.home + ".svc"
	if serving := judgeServing(secret.Data[corev1.TLSCertKey], authorities, host, now, renew); serving.Verdict != OK {
		return serving
	} else if finding.Verdict == OK {
		finding.Detail = serving.Detail + "; " + finding.Detail
	}
	return finding
}

// servingSecret is the Secret that Muster's pods mount, or empty if that is not known.
func (e *exam) servingSecret() string {
	if e.server == nil || e.hook.Service == nil {
		return ""
	}
	for _, volume := range e.server.Spec.Template.Spec.Volumes {
		if volume.Secret != nil {
			return volume.Secret.SecretName
		}
	}
	return ""
}

func judgeServing(chainPEM []byte, authorities []*x509.Certificate, host string, now time.Time, remedy string) Finding {
	chain, err := cert.ParseCertsPEM(chainPEM)
	if err != nil {
		return fault(remedy, "the serving Secret has no certificate in %s", corev1.TLSCertKey)
	}
	finding := lifetime("the serving certificate", chain[0], now, remedy)
	if finding.Verdict == Fault {
		return finding
	}
	options := x509.VerifyOptions{DNSName: host, Roots: pool(authorities), Intermediates: pool(chain[1:]), CurrentTime: now}
	if _, err := chain[0].Verify(options); err != nil {
		return fault(remedy, "the API server will refuse the serving certificate: %v", err)
	}
	return finding
}

// lifetime warns in the last sixth of a certificate's life: cert-manager renews with a third left.
func lifetime(what string, c *x509.Certificate, now time.Time, remedy string) Finding {
	left := c.NotAfter.Sub(now)
	switch {
	case left <= 0:
		return fault(remedy, "%s expired %s ago", what, duration.HumanDuration(-left))
	case now.Before(c.NotBefore):
		return fault("Check the clocks of this machine and of the issuer.", "%s is not valid before %s", what, c.NotBefore.UTC().Format(time.RFC3339))
	case left < c.NotAfter.Sub(c.NotBefore)/6:
		return warning(remedy, "%s expires in %s and has not been renewed", what, duration.HumanDuration(left))
	}
	return ok("%s is valid for %s", what, duration.HumanDuration(left))
}

func pool(certificates []*x509.Certificate) *x509.CertPool {
	p := x509.NewCertPool()
	for _, c := range certificates {
		p.AddCert(c)
	}
	return p
}
