package orphans

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

const (
	vpcType = "aws:ec2/vpc:Vpc"
	// defaultVpcType has tags, and is never marked.
	defaultVpcType = "aws:ec2/defaultVpc:DefaultVpc"
	// widgetType is known to no lister, so its ID may be its whole ARN or the end of that.
	widgetType     = "aws:new/widget:Widget"
	runV1Type      = "gcp:cloudrun/service:Service"
	runV2Type      = "gcp:cloudrunv2/service:Service"
	topicType      = "gcp:pubsub/topic:Topic"
	deploymentType = "kubernetes:apps/v1:Deployment"

	vpcARN = "arn:aws:ec2:eu-west-1:111122223333:vpc/"
	runRef = "//run.googleapis.com/projects/shop/locations/l/services/web"

	otherStore = "0123456789ab"
)

var (
	dev   = records.Stack{Project: "shop", Name: "dev"}
	scope = listers.Scope{Partition: "aws", Region: "eu-west-1", Account: "111122223333"}

	mainVpc = urnOf(vpcType, "main")
	web     = urnOf(deploymentType, "web")

	descriptions = map[tokens.Type]markers.Type{
		vpcType:        {Native: "aws_vpc"},
		defaultVpcType: {Native: "aws_default_vpc", WhyNot: "others may hold it too", IgnoresMarkers: true},
		widgetType:     {Native: "aws_new_widget"},
		runV1Type:      {Native: "google_cloud_run_service"},
		runV2Type:      {Native: "google_cloud_run_v2_service"},
		topicType:      {Native: "google_pubsub_topic"},
	}

	errDenied = errors.New("access denied")
)

type values = map[string]any

func urnOf(resourceType tokens.Type, name string) resource.URN {
	return resource.NewURN("dev", "shop", "", resourceType, name)
}

func inProd(urn resource.URN) resource.URN {
	return resource.NewURN("prod", "shop", "", urn.Type(), urn.Name())
}

// markersOf returns the stack's and the URN's markers, as the resource's cloud has them.
func markersOf(t *testing.T, urn resource.URN) markers.Tags {
	t.Helper()
	tags, err := markers.FamilyOf(urn.Type()).Usual.For(urn)
	require.NoError(t, err)
	return tags
}

// recordOf returns a record with a state for each ID. All but the first are waiting to be deleted.
func recordOf(urn resource.URN, ids ...resource.ID) *records.Record {
	record := &records.Record{Kind: records.KindResource, URN: urn, Ownership: &records.Ownership{By: records.ByMarker}}
	for i, id := range ids {
		record.States = append(record.States, &records.State{ResourceV3: apitype.ResourceV3{URN: urn, Type: urn.Type(), Custom: true, ID: id, Delete: i > 0}})
	}
	return record
}

func convert(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to)
}

// cloud is a provider's process, its lister and their objects. It panics at any call that would change an object.
type cloud struct {
	rpc.ResourceProviderClient
	t        *testing.T
	instance *provider.Instance

	listed []listers.Object
	// objects and readErrors are keyed by the ID that Read is asked for.
	objects              map[string]*rpc.ReadResponse
	readErrors           map[string]error
	startErr, catalogErr error

	mu       sync.Mutex
	listings int
	reads    []string
	// processes has the context of each process that was started.
	processes []context.Context
}

func (c *cloud) connect() (rpc.ResourceProviderClient, error) { return c, nil }

func (*cloud) Configure(context.Context, *rpc.ConfigureRequest, ...grpc.CallOption) (*rpc.ConfigureResponse, error) {
	return &rpc.ConfigureResponse{}, nil
}

func (*cloud) GetPluginInfo(context.Context, *emptypb.Empty, ...grpc.CallOption) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{Version: "7.0.0"}, nil
}

func (c *cloud) Read(_ context.Context, request *rpc.ReadRequest, _ ...grpc.CallOption) (*rpc.ReadResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reads = append(c.reads, request.Id)
	if err := c.readErrors[request.Id]; err != nil {
		return nil, err
	}
	if object := c.objects[request.Id]; object != nil {
		return object, nil
	}
	return &rpc.ReadResponse{}, nil
}

// put makes an object that Read finds. Its markers are both its tags and its labels, so it suits any provider.
func (c *cloud) put(id string, tags markers.Tags) *rpc.ReadResponse {
	c.t.Helper()
	c.objects[id] = &rpc.ReadResponse{Id: id, Properties: &structpb.Struct{}}
	require.NoError(c.t, convert(values{"tags": tags, "labels": tags, "metadata": values{"labels": tags}}, c.objects[id].Properties))
	return c.objects[id]
}

// list has the lister show an object, whatever Read says of it.
func (c *cloud) list(ref string, tags markers.Tags) {
	c.listed = append(c.listed, listers.Object{Ref: ref, Markers: tags})
}

// vpc makes a listed VPC that has a resource's markers.
func (c *cloud) vpc(id string, urn resource.URN) *rpc.ReadResponse {
	c.list(vpcARN+id, markersOf(c.t, urn))
	return c.put(id, markersOf(c.t, urn))
}

// candidate returns an object that this provider has listed with a resource's markers.
func (c *cloud) candidate(ref string, urn resource.URN) Candidate {
	return Candidate{Object: listers.Object{Ref: ref, Markers: markersOf(c.t, urn)}, Provider: c.instance, Scope: scope}
}

// loadCatalog loads the provider's catalog, as the Check of one of its resources does.
func (c *cloud) loadCatalog() {
	c.t.Helper()
	_, err := c.instance.Catalog(c.t.Context(), topicType, c.connect)
	require.NoError(c.t, err)
}

// fakePlugin is a plugin whose process the engine has already closed.
type fakePlugin struct {
	provider.Plugin
	path  string
	cloud *cloud
}

func (p fakePlugin) Path() string { return p.path }

func (fakePlugin) Client() rpc.ResourceProviderClient { return nil }

func (p fakePlugin) StartAgain(ctx context.Context) (rpc.ResourceProviderClient, string, error) {
	p.cloud.mu.Lock()
	defer p.cloud.mu.Unlock()
	p.cloud.processes = append(p.cloud.processes, ctx)
	return p.cloud, "", p.cloud.startErr
}

func (p fakePlugin) Catalog(context.Context, protocol.CatalogKey) (*markers.Catalog, error) {
	if p.cloud.catalogErr != nil {
		return nil, p.cloud.catalogErr
	}
	cached := &markers.Catalog{}
	return cached, convert(descriptions, cached)
}

func (p fakePlugin) ListMarked(context.Context, listers.Request) (listers.Listing, error) {
	p.cloud.listings++
	return listers.Listing{Objects: p.cloud.listed, Scope: scope}, nil
}

// flakyStore fails each read while it is down.
type flakyStore struct {
	*memstore.Store
	isDown bool
}

func (s *flakyStore) Get(ctx context.Context, key string) (stores.Object, error) {
	if s.isDown {
		return stores.Object{}, errDenied
	}
	return s.Store.Get(ctx, key)
}

type quietTerminal struct{}

func (quietTerminal) Notify(context.Context, string)   {}
func (quietTerminal) Progress(context.Context, string) {}

// world is an update of shop/dev, in a store in memory. It begins with no records, and one aws provider.
type world struct {
	t      *testing.T
	files  *flakyStore
	store  *stacks.Store
	update *steps.Update
	aws    *cloud
}

func newWorld(t *testing.T) *world {
	t.Helper()
	quiet := slog.New(slog.DiscardHandler)
	report := outcome.New(quietTerminal{}, func(error) {}, quiet)
	w := &world{t: t, files: &flakyStore{Store: memstore.New()}}
	w.store = stacks.NewStore(diy.New(w.files).WithLocation("here"), stacks.Options{Report: report, Log: quiet})
	require.NoError(t, w.store.LoadID(t.Context()))
	w.update = &steps.Update{ID: "this update", Report: report, Log: quiet, Providers: provider.NewSet(report, quiet, false)}
	w.beginWith()
	w.aws = w.provider("aws", "main")
	return w
}

// configure returns a provider that the engine configured during that update, and that has no marked resource yet.
func (w *world) configure(pkg, name, updateID string) *cloud {
	c := &cloud{t: w.t, objects: map[string]*rpc.ReadResponse{}, readErrors: map[string]error{}}
	c.instance = w.update.Providers.New(fakePlugin{path: pkg, cloud: c})
	c.instance.NoteConfigured(&rpc.ConfigureRequest{Urn: new(string(urnOf(tokens.Type("pulumi:providers:"+pkg), name)))}, updateID)
	return c
}

// provider returns a provider that has a marked resource in this update.
func (w *world) provider(pkg, name string) *cloud {
	c := w.configure(pkg, name, w.update.ID)
	c.instance.NoteInterest(listers.Type{Package: pkg, Native: "some type"}, nil)
	return c
}

// storeRecords writes records as another run would, so the update does not know of them.
func (w *world) storeRecords(all ...*records.Record) {
	w.t.Helper()
	for _, record := range all {
		body, err := record.Encode()
		require.NoError(w.t, err)
		_, err = w.store.Backend.Records().Create(w.t.Context(), record.KeyIn(dev), body)
		require.NoError(w.t, err)
	}
}

// endWith adds records that the update has written itself.
func (w *world) endWith(all ...*records.Record) {
	w.t.Helper()
	w.storeRecords(all...)
	var err error
	w.update.Stack, err = w.store.OpenWithHeader(w.t.Context(), &stacks.Header{Name: dev})
	require.NoError(w.t, err)
}

// beginWith adds records that the stack has had throughout the update.
func (w *world) beginWith(all ...*records.Record) {
	w.t.Helper()
	w.endWith(all...)
	w.update.Start = w.update.Stack.Index()
}

func (w *world) release(object released.Object) {
	w.t.Helper()
	require.NoError(w.t, released.Write(w.t.Context(), w.store, []released.Object{object}))
}

func (w *world) warnings() []string { return w.update.Report.Outcome().Warnings }

// warn has each provider with a marked resource list its objects, as a create does. It then calls [Warn], and returns the ID of
// each object that this calls an orphan.
func (w *world) warn(toCreate ...resource.URN) (ids []string) {
	w.t.Helper()
	for _, p := range w.update.Providers.All() {
		if len(p.Interests().Types) > 0 {
			p.List(w.t.Context(), dev, p.Interests(), time.Time{})
		}
	}
	writes := w.files.Writes()
	Warn(w.t.Context(), w.update, setOf(toCreate))
	require.Equal(w.t, writes, w.files.Writes(), "the search for orphans writes nothing")
	for _, warning := range w.warnings() {
		if strings.Contains(warning, "has this stack's markers") {
			ids = append(ids, strings.Fields(warning)[1])
		}
	}
	return ids
}

func setOf(urns []resource.URN) map[resource.URN]bool {
	set := map[resource.URN]bool{}
	for _, urn := range urns {
		set[urn] = true
	}
	return set
}
