package rpc

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/utilities"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// RoutePrefix is followed by a method's name.
const RoutePrefix = "/api/v1/keyless/"

const maxRequestBytes = 64 << 10

// Handler is a method and its implementation.
type Handler struct {
	Name, Summary  string
	Request, Reply reflect.Type
	serve          grpc.UnaryHandler
}

// Handle pairs the method with its implementation. The caller is logged in by the time that
// runs, and it must enforce RBAC itself.
func (m Method[Request, Reply]) Handle(summary string, serve func(context.Context, Request) (Reply, error)) Handler {
	return Handler{
		Name: string(m), Summary: summary, Request: reflect.TypeFor[Request](), Reply: reflect.TypeFor[Reply](),
		serve: func(ctx context.Context, message any) (any, error) {
			var request Request
			if err := json.Unmarshal([]byte(message.(*wrapperspb.StringValue).Value), &request); err != nil {
				return nil, status.Errorf(codes.InvalidArgument, "the request is not the JSON that swagger.json describes: %v", err)
			}
			reply, err := serve(ctx, request)
			if err != nil {
				return nil, err
			}
			encoded, err := json.Marshal(reply)
			return wrapperspb.String(string(encoded)), err
		},
	}
}

// Register serves the handlers over gRPC, behind the server's interceptors.
func Register(server *grpc.Server, handlers []Handler) {
	service := &grpc.ServiceDesc{ServiceName: serviceName}
	for _, h := range handlers {
		service.Methods = append(service.Methods, grpc.MethodDesc{
			MethodName: h.Name,
			Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
				request := &wrapperspb.StringValue{}
				if err := decode(request); err != nil {
					return nil, err
				}
				return intercept(ctx, request, &grpc.UnaryServerInfo{FullMethod: fullName(h.Name)}, h.serve)
			},
		})
	}
	server.RegisterService(service, nil)
}

// Route serves the calls over REST by passing them to the gRPC server, as upstream's routes do.
func Route(mux *runtime.ServeMux, conn *grpc.ClientConn) {
	literal, push, concat, capture := int(utilities.OpLitPush), int(utilities.OpPush), int(utilities.OpConcatN), int(utilities.OpCapture)
	pattern := runtime.MustPattern(runtime.NewPattern(1,
		[]int{literal, 0, literal, 1, literal, 2, push, 0, concat, 1, capture, 3}, strings.Split(RoutePrefix[1:]+"method", "/"), ""))

	mux.Handle(http.MethodPost, pattern, func(w http.ResponseWriter, req *http.Request, params map[string]string) {
		answer, err := forward(mux, conn, req, params["method"])
		if err != nil {
			_, marshaler := runtime.MarshalerForRequest(mux, req)
			runtime.HTTPError(runtime.NewServerMetadataContext(req.Context(), runtime.ServerMetadata{}), mux, marshaler, w, req, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, answer)
	})
}

func forward(mux *runtime.ServeMux, conn *grpc.ClientConn, req *http.Request, method string) (string, error) {
	ctx, err := runtime.AnnotateContext(req.Context(), mux, req)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, req.Body, maxRequestBytes))
	if err != nil {
		return "", status.Errorf(codes.InvalidArgument, "cannot read the request, whose limit is %d bytes: %v", maxRequestBytes, err)
	}
	var answer wrapperspb.StringValue
	err = conn.Invoke(ctx, fullName(method), wrapperspb.String(string(body)), &answer)
	return answer.Value, err
}
