package plugin

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// getQueue is the one function. It looks up a queue by its ID.
const getQueue = "aws:sqs/getQueue:getQueue"

func (s *server) Invoke(_ context.Context, request *rpc.InvokeRequest) (*rpc.InvokeResponse, error) {
	if request.Tok != getQueue {
		return nil, fmt.Errorf("there is no function %s", request.Tok)
	}
	id := text(request.Args, "id")
	object, err := s.cloud.Get(s.region, "aws_sqs_queue", id)
	if err != nil || object == nil {
		return nil, fmt.Errorf("look up the queue %s: %w", id, cmp.Or(err, fs.ErrNotExist))
	}
	return &rpc.InvokeResponse{Return: s.outputsOf(*object, nil)}, nil
}
