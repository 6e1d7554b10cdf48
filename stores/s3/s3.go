// Package s3 is the store behind plunge+s3://, on Amazon S3 and the servers that imitate it. It finds the credentials,
// makes one try at each request, and judges the bucket's settings. It leaves retries and paging to package remote, and
// must not know what is inside the objects that it stores.
//
// Those objects are the files of Pulumi's DIY backend, and records: plunge's own objects, mostly one for each resource
// of a stack.
//
// A create sends If-None-Match: *, and an update or a delete sends If-Match with the ETag that was read. So a
// [stores.Version] here is an ETag. S3's version IDs are used only to read an object's earlier versions.
package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores"
)

// service is the [remote.Service] for one bucket.
type service struct {
	client *s3.Client
	bucket *string
	// owner is the account that must own the bucket, and kmsKey encrypts each write. Each is nil unless the URL gives it.
	owner, kmsKey *string
	encryption    types.ServerSideEncryption
	// unquotedETags is set for a server that matches an ETag only without its quotes, as some versions of Ceph do.
	// [remote.Store.Prove] finds that out by trial, and sets it through [remote.Bucket.Respell].
	unquotedETags atomic.Bool
}

func versionOf(etag *string) stores.Version {
	return stores.Version(strings.Trim(aws.ToString(etag), `"`))
}

// ifMatch returns the If-Match header for the ETag that the caller has seen, or nil, for no header, if seen is empty.
func (s *service) ifMatch(seen stores.Version) *string {
	switch {
	case seen == "":
		return nil
	case s.unquotedETags.Load():
		return new(string(seen))
	}
	return new(`"` + string(seen) + `"`)
}

func (s *service) Get(ctx context.Context, key string) (stores.Object, error) {
	output, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: s.bucket, ExpectedBucketOwner: s.owner, Key: &key})
	if codeOf(err) == "NoSuchKey" {
		return stores.Object{}, stores.ErrNotFound
	}
	if err != nil {
		return stores.Object{}, s.classify(err)
	}
	body, err := remote.ReadBody(output.Body)
	return stores.Object{Body: body, Version: versionOf(output.ETag)}, err
}

func (s *service) Put(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	input := &s3.PutObjectInput{
		Bucket: s.bucket, ExpectedBucketOwner: s.owner, Key: &key, IfMatch: s.ifMatch(seen),
		Body: bytes.NewReader(body), ContentType: new(http.DetectContentType(body)),
		ServerSideEncryption: s.encryption, SSEKMSKeyId: s.kmsKey,
	}
	if seen == "" {
		input.IfNoneMatch = new("*")
	}
	output, err := s.client.PutObject(ctx, input)
	if err != nil {
		return "", s.classify(err)
	}
	return versionOf(output.ETag), nil
}

func (s *service) Delete(ctx context.Context, key string, seen stores.Version) error {
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: s.bucket, ExpectedBucketOwner: s.owner, Key: &key, IfMatch: s.ifMatch(seen)})
	return s.classify(err)
}

func (s *service) Page(ctx context.Context, prefix, token string) (page remote.Page, err error) {
	output, err := s.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{
		Bucket: s.bucket, ExpectedBucketOwner: s.owner, Prefix: &prefix, ContinuationToken: orNil(token),
	})
	if err != nil {
		return page, s.classify(err)
	}
	for _, object := range output.Contents {
		page.Entries = append(page.Entries, remote.Listed{
			Entry: stores.Entry{Key: aws.ToString(object.Key), Version: versionOf(object.ETag)}, Size: aws.ToInt64(object.Size),
		})
	}
	if page.Next = aws.ToString(output.NextContinuationToken); page.Next == "" && aws.ToBool(output.IsTruncated) {
		return page, errCutShort
	}
	return page, nil
}

var errCutShort = errors.New("the store has cut a listing short, and given no way to go on with it")

func orNil(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func codeOf(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

// classify turns an error of the SDK into one of package remote or stores, which tells the caller whether to try again
// and whether a write may have landed. A missing key counts as a conflict, since that is S3's answer to If-Match on a
// deleted object. So a read has to check for a missing key first.
func (s *service) classify(err error) error {
	if err == nil {
		return nil
	}
	answer, answered := errors.AsType[smithy.APIError](err)
	response, responded := errors.AsType[*smithyhttp.ResponseError](err)
	if !answered || !responded {
		return remote.Unanswered(err)
	}
	status, detail := response.HTTPStatusCode(), answer.ErrorCode()+": "+answer.ErrorMessage()
	switch answer.ErrorCode() {
	case "PreconditionFailed", "NoSuchKey":
		return stores.ErrConflict
	case "NoSuchBucket":
		return fmt.Errorf("%w: there is no bucket %s", remote.ErrNoBucket, *s.bucket)
	case "ConditionalRequestConflict", "OperationAborted",
		// After this answer the SDK corrects its clock, so the next try can succeed.
		"RequestTimeTooSkewed",
		// These come from STS and KMS, and may have the status 400.
		"Throttling", "ThrottlingException", "KMS.ThrottlingException":
		return fmt.Errorf("%w: %s", remote.ErrBusy, detail)
	case "InvalidObjectState":
		// It comes with a 403, which would be taken for wrong credentials.
		return fmt.Errorf("the object has been archived; bring it back with `aws s3api restore-object`, and keep the bucket's archiving off the store: %s", detail)
	case "RequestTimeout":
		return fmt.Errorf("%w: %s", remote.ErrUnavailable, detail)
	case "ExpiredToken", "InvalidToken":
		return fmt.Errorf("%w: %s", remote.ErrDenied, detail)
	}
	if status == http.StatusPreconditionFailed {
		return stores.ErrConflict
	}
	if region := response.Response.Header.Get("X-Amz-Bucket-Region"); region != "" && status == http.StatusMovedPermanently {
		return fmt.Errorf("bucket %s is in another region; put region=%s in the store's URL", *s.bucket, region)
	}
	return remote.Classify(status, detail)
}
