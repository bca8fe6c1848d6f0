package aws

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"orchestrator/providers"
)

const (
	// A larger file goes in parts, so that a broken connection repeats only one of them.
	partSize     = 16 << 20
	maxParts     = 10_000
	abortTimeout = 30 * time.Second
)

// Upload implements providers.Uploader.
func (p *Provider) Upload(ctx context.Context, object providers.Object) error {
	file, err := os.Open(object.File)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	settings, err := p.settings(ctx, defaultRegion)
	if err != nil {
		return err
	}
	if region, known := p.regions.Load(object.Bucket); known {
		settings.Region = region.(string)
	}
	err = put(ctx, settings, object, file, info.Size())
	// S3 refuses a request to the wrong region, and names the right one.
	if refusal, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && refusal.Response != nil && refusal.Response.Response != nil {
		if region := refusal.Response.Header.Get("X-Amz-Bucket-Region"); region != "" && region != settings.Region {
			p.regions.Store(object.Bucket, region)
			settings.Region = region
			return put(ctx, settings, object, file, info.Size())
		}
	}
	return err
}

func put(ctx context.Context, settings sdk.Config, object providers.Object, file io.ReaderAt, size int64) error {
	// Other servers that speak S3 seldom have a host name for each bucket.
	client := s3.NewFromConfig(settings, func(options *s3.Options) { options.UsePathStyle = options.BaseEndpoint != nil })
	bucket, key := &object.Bucket, &object.Key
	if size <= partSize {
		return errorOf(client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: key, ContentType: &object.ContentType, Body: io.NewSectionReader(file, 0, size)}))
	}

	var checksum types.ChecksumAlgorithm
	if settings.RequestChecksumCalculation != sdk.RequestChecksumCalculationWhenRequired {
		checksum = types.ChecksumAlgorithmCrc32
	}
	begun, err := client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: bucket, Key: key, ContentType: &object.ContentType, ChecksumAlgorithm: checksum})
	if err != nil {
		return err
	}
	var parts []types.CompletedPart
	step := max(partSize, size/maxParts+1)
	for offset := int64(0); offset < size && err == nil; offset += step {
		number := int32(len(parts) + 1)
		var part *s3.UploadPartOutput
		if part, err = client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: bucket, Key: key, UploadId: begun.UploadId, PartNumber: &number, ChecksumAlgorithm: checksum,
			Body: io.NewSectionReader(file, offset, min(step, size-offset)),
		}); err == nil {
			parts = append(parts, types.CompletedPart{PartNumber: &number, ETag: part.ETag, ChecksumCRC32: part.ChecksumCRC32})
		}
	}
	if err == nil {
		_, err = client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: bucket, Key: key, UploadId: begun.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
	}
	if err != nil {
		// Parts that are left behind are billed, and no listing of objects shows them.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_, _ = client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: bucket, Key: key, UploadId: begun.UploadId})
	}
	if code(err) == "NoSuchUpload" {
		// This may answer the repeat of a completion whose reply was lost. Only a new upload makes sure.
		return &providers.Error{Class: providers.Transient, Err: err}
	}
	return err
}
