package access

import (
	"context"
	"crypto/sha256"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/auth"
	"google.golang.org/grpc"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

// The refusals are built once, so that a flood of them is cheap.
var (
	errNoToken = refusal(inventory.ReasonUnauthenticated, "the call has no token; send the header `authorization: Bearer TOKEN`")
	errUnknown = refusal(inventory.ReasonUnauthenticated, "the token is not in the server's tokens file")
	errChanged = refusal(inventory.ReasonUnauthenticated, "the token was removed or changed while the stream was open")
	errNoRole  = refusal(inventory.ReasonPermissionDenied, "no role may call this method")
	errCatalog = refusal(inventory.ReasonPermissionDenied, "the token is limited to other catalogs")
	errLimited = refusal(inventory.ReasonPermissionDenied, "this call is about all catalogs, and the token is limited to some")
	errBelow   = map[role]error{
		read:    refusal(inventory.ReasonPermissionDenied, "this call needs a token with the role read, reserve, staff or admin"),
		reserve: refusal(inventory.ReasonPermissionDenied, "this call needs a token with the role reserve, staff or admin"),
		staff:   refusal(inventory.ReasonPermissionDenied, "this call needs a token with the role staff or admin"),
		admin:   refusal(inventory.ReasonPermissionDenied, "this call needs a token with the role admin"),
	}
)

func refusal(reason inventory.Reason, message string) error {
	return &inventory.Error{Reason: reason, Message: message}
}

type grantKey struct{}

// Unary returns the interceptor that checks a call's token and role.
func (t *Tokens) Unary() grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		ctx, err := t.authorize(ctx)
		if err != nil {
			return nil, err
		}
		response, err := handler(ctx, request)
		if err == nil && grantOf(ctx).hidesBuyers(info.FullMethod) {
			return withoutBuyers(response)
		}
		return response, err
	}
}

// Stream is Unary for streams. A stream may last for days, so it also ends at the
// first message after its token has changed.
func (t *Tokens) Stream() grpc.StreamServerInterceptor {
	authorize := auth.StreamServerInterceptor(t.authorize)
	return func(impl any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		return authorize(impl, stream, info, func(impl any, stream grpc.ServerStream) error {
			checked := &checkedStream{ServerStream: stream, tokens: t, method: info.FullMethod, grant: grantOf(stream.Context())}
			err := handler(impl, checked)
			if checked.revoked {
				return status.Of(errChanged)
			}
			return err
		})
	}
}

func (t *Tokens) authorize(ctx context.Context) (context.Context, error) {
	token, err := auth.AuthFromMD(ctx, "bearer")
	if err != nil {
		return nil, status.OfCall(ctx, errNoToken)
	}
	g := (*t.current.Load())[sha256.Sum256([]byte(token))]
	method, _ := grpc.Method(ctx)
	switch least, declared := required[method]; {
	case g == nil:
		return nil, status.OfCall(ctx, errUnknown)
	case !declared:
		return nil, status.OfCall(ctx, errNoRole)
	case g.role < least && !g.methods[method]:
		return nil, status.OfCall(ctx, errBelow[least])
	case g.catalogs != nil && aboutAllCatalogs[method]:
		return nil, status.OfCall(ctx, errLimited)
	}
	return context.WithValue(ctx, grantKey{}, g), nil
}

func grantOf(ctx context.Context) *grant {
	g, _ := ctx.Value(grantKey{}).(*grant)
	return g
}

// Actor returns what the ledger calls a call's token: its name, or else its role.
// It is empty on a server that has no tokens.
func Actor(ctx context.Context) string {
	if g := grantOf(ctx); g != nil {
		return g.actor
	}
	return ""
}

// Allows reports whether a call's token covers a catalog.
func Allows(ctx context.Context, catalog string) bool {
	g := grantOf(ctx)
	return g != nil && g.catalogs.Has(catalog)
}

// CheckCatalog is Allows with the status for a refusal.
func CheckCatalog(ctx context.Context, catalog string) error {
	if !Allows(ctx, catalog) {
		return status.OfCall(ctx, errCatalog)
	}
	return nil
}

type checkedStream struct {
	grpc.ServerStream
	tokens  *Tokens
	method  string
	grant   *grant
	revoked bool
}

func (s *checkedStream) SendMsg(message any) (err error) {
	if now := (*s.tokens.current.Load())[s.grant.token]; now != s.grant {
		if now == nil || !now.hasSameRights(s.grant) {
			s.revoked = true
			return status.Of(errChanged)
		}
		s.grant = now
	}
	if s.grant.hidesBuyers(s.method) {
		if message, err = withoutBuyers(message); err != nil {
			return err
		}
	}
	return s.ServerStream.SendMsg(message)
}
