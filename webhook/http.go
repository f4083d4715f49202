package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/muster/muster/internal/gang"
)

// MaxRequestBytes holds an object and its old version at the API server's own limit of 3 MiB each.
const MaxRequestBytes = 7 << 20

const (
	resultAllowed = "allowed"
	resultDenied  = "denied"
	resultError   = "error"
)

var (
	admissions = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "muster_admissions_total",
		Help: "Admission requests, by webhook and result.",
	}, []string{"webhook", "result"})
	durations = promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "muster_admission_duration_seconds",
		Help:    "Time from an admission request's headers to its reply.",
		Buckets: []float64{.00025, .0005, .001, .002, .005, .01, .025, .1, .5, 2},
	}, []string{"webhook"})
)

// route serves one admission.Webhook. That type's own ServeHTTP answers a
// malformed request with status 200, so the HTTP side is done here.
type route struct {
	name string
	hook *admission.Webhook
}

func newRoute(path string, review func(context.Context, *admissionv1.AdmissionRequest) (Verdict, error)) *route {
	handle := func(ctx context.Context, request admission.Request) admission.Response {
		verdict, err := review(ctx, &request.AdmissionRequest)
		switch {
		case err != nil:
			return admission.Errored(http.StatusBadRequest, err)
		case verdict.Refusal != nil:
			return admission.Denied(verdict.Refusal.Error()).WithWarnings(verdict.Warnings...)
		}
		return admission.Patched("", verdict.Patch...).WithWarnings(verdict.Warnings...)
	}
	r := &route{name: strings.TrimPrefix(path, "/"), hook: &admission.Webhook{Handler: admission.HandlerFunc(handle)}}
	// Series that exist from the start let an alert see the first error as an increase.
	for _, result := range []string{resultAllowed, resultDenied, resultError} {
		admissions.WithLabelValues(r.name, result)
	}
	durations.WithLabelValues(r.name)
	return r
}

func (r *route) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	start := time.Now()
	result := r.serve(w, request)
	admissions.WithLabelValues(r.name, result).Inc()
	durations.WithLabelValues(r.name).Observe(time.Since(start).Seconds())
}

func (r *route) serve(w http.ResponseWriter, request *http.Request) (result string) {
	fail := func(code int, message string) string {
		http.Error(w, gang.PlainText(message, 300), code)
		return resultError
	}
	review, code, err := readReview(w, request)
	if err != nil {
		return fail(code, err.Error())
	}
	response := r.hook.Handle(request.Context(), admission.Request{AdmissionRequest: *review.Request})
	if !response.Allowed && response.Result.Code != http.StatusForbidden {
		return fail(int(response.Result.Code), response.Result.Message)
	}
	w.Header().Set("Content-Type", "application/json")
	switch err := json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: &response.AdmissionResponse}); {
	case err != nil:
		return resultError
	case !response.Allowed:
		return resultDenied
	}
	return resultAllowed
}

func readReview(w http.ResponseWriter, request *http.Request) (review *admissionv1.AdmissionReview, code int, err error) {
	if request.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return nil, http.StatusMethodNotAllowed, errors.New("only POST is served")
	}
	if media, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type")); media != "application/json" {
		return nil, http.StatusUnsupportedMediaType, errors.New("the content type must be application/json")
	}
	var body []byte
	if request.ContentLength <= MaxRequestBytes {
		body, err = io.ReadAll(http.MaxBytesReader(w, request.Body, MaxRequestBytes))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over || request.ContentLength > MaxRequestBytes {
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("the request is over the limit of %d MiB", MaxRequestBytes>>20)
	}
	review = &admissionv1.AdmissionReview{}
	if err == nil {
		err = json.Unmarshal(body, review)
	}
	switch {
	case err != nil:
		return nil, http.StatusBadRequest, fmt.Errorf("reading the request: %w", err)
	case review.GroupVersionKind() != admissionv1.SchemeGroupVersion.WithKind("AdmissionReview") || review.Request == nil:
		return nil, http.StatusBadRequest, errors.New("expected an AdmissionReview of admission.k8s.io/v1 with a request")
	}
	return review, http.StatusOK, nil
}
