package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// mutant is the product with one rule taken out: code is put into file, just after the text at.
type mutant struct {
	name, file, at, code string
	// promise matches those that it may be found to break.
	promise string
	// seed is pinned for a case that is too rare for the quick range. That its mutant is caught shows that it still reaches the case.
	seed uint64
	// with names further mutants to switch on, whose rules make up for this one's in the pinned history, or keep that from its case.
	with string
}

var mutants = []mutant{
	{
		name: "no-reservation", promise: "P1|P2", file: "internal/claims/claim.go",
		at: "func (l *Ledger) claimant(raw *records.Record) string {", code: `return ""`,
	},
	{
		name: "unconditional-write", promise: "P1|P2", file: "internal/claims/write.go",
		at:   "seen stores.Version) (version stores.Version, err error) {",
		code: `if now, _ := l.store.List(ctx, key); len(now) == 1 { seen = now[0].Version }`,
	},
	{
		name: "a-live-run's-announcement-is-cleared", promise: "P1", file: "internal/claims/stale.go",
		at: "	seen := now[key]", code: "if hasAnnouncement(seen.raw) { _, err := c.clearClaim(ctx, key, seen); return nil, err }",
	},
	{
		name: "lease-is-never-doubted", promise: "P2", file: "internal/lease/lease.go",
		at: "func (l *Lease) Confirm(ctx context.Context) error {", code: "return nil",
	},
	{
		name: "no-order-of-writes", promise: "P3", file: "internal/claims/order.go",
		at: "func (l *Ledger) withdrawsNeededTarget(key string, wanted references) bool {", code: "return false",
	},
	{
		name: "no-check-of-targets", promise: "P3", file: "internal/claims/check.go",
		at: "target string, now map[string]stored) error {", code: "return nil",
	},
	{
		name: "no-check-of-referrers", promise: "P3", file: "internal/claims/check.go",
		at: "func (c *commit) checkReferrers(ctx context.Context, key string, now map[string]stored) error {", code: "return nil",
	},
	{
		name: "no-check-of-cycles", promise: "P3", file: "internal/claims/check.go",
		at: "adds references, now map[string]stored) error {", code: "return nil",
	},
	{
		name: "results-are-acknowledged-early", promise: "P4", file: "internal/run/batch.go",
		at: "begins, anyRejected := r.applyResults(ctx, entries)", code: "if len(begins) == 0 { return nil }",
	},
	{
		name: "an-update-is-lost", promise: "P4", file: "internal/claims/stage.go", at: "record = l.withStoredProviders(record)",
		code: `if was := pendingOf(l.Stored(key)); len(was) == 1 && was[0].Type == "updating" && len(pendingOf(record)) == 0 { return }`,
	},
	{
		name: "a-delete-is-lost", promise: "P4", file: "internal/claims/stage.go", at: "record = l.withStoredProviders(record)",
		code: `if was := pendingOf(l.Stored(key)); len(was) == 1 && was[0].Type == "deleting" && len(was[0].Resource.ID) > 0 &&
			was[0].Resource.Manages() && len(statesOf(record)) > 0 && len(pendingOf(record)) == 0 { return }`,
	},
	{
		name: "no-takeover", promise: "P5", file: "internal/lease/tracker.go",
		at: "case silence >= Timeout:", code: "return Blocker(t.stack, id, now.runner), nil",
	},
	{
		name: "no-binding", promise: "P5", file: "internal/intercept/create.go",
		at: "if search.CanBind() {", code: "return next(ctx, request)",
	},
	{
		name: "unchanged-records-are-written", promise: "P6", file: "internal/claims/stage.go",
		at: "func (l *Ledger) Unchanged(key string, record *records.Record) bool {", code: "if record != nil && record.Kind == records.KindResource { return false }",
	},
	{
		name: "no-masking", promise: "P7", file: "internal/mask/mask.go",
		at: "func (m Mask) Conceal(text string) string {", code: "return text",
	},
	{
		name: "markers-are-not-read-before-a-delete", promise: "P8", file: "deletevet/deletevet.go",
		at: "func Judge(object Object) Verdict {", code: `if !object.Gone && !object.InOtherStore() { return Verdict{Delete, ""} }`,
	},
	{
		name: "the-store-marker-is-ignored", promise: "P10", file: "deletevet/deletevet.go",
		at: "func (o Object) InOtherStore() bool {", code: "return false",
	},

	{
		name: "a-dead-run's-announcement-stays", seed: 1724, promise: "P3", file: "internal/claims/stale.go",
		at: "		return blocker, err\n	}", code: "return nil, nil",
	},
	{
		name: "no-second-look-before-a-delete", seed: 2436, promise: "P8|P10", file: "internal/vetting/final.go",
		at: "case approved.Vetted != nil:", code: "return true, nil",
	},
	{
		name: "a-repair-keeps-the-revision", seed: 1648, promise: "P2", file: "internal/claims/claim.go",
		at: "drift must not call the provider again.", code: "delete(l.results, w.key)",
	},
	{
		name: "a-refused-lease-passes-for-a-refresh", seed: 2834, promise: "P2", file: "internal/claims/refresh.go",
		at: "func (l *Ledger) hasBegunOperation(next *records.Record) bool {", code: "l.formerIDs = nil",
	},
	{
		name: "a-takeover-is-left-half-done", seed: 4, promise: "P6", file: "internal/claims/runs.go",
		at: "	var announced []string\n	for _, key := range sorted(l.stored) {", code: "if !l.claimedByUs(l.stored[key].raw) { continue }",
	},
	{
		name: "a-provider-loses-its-ID-at-once", seed: 665, promise: "P3", file: "internal/stackops/import.go",
		at: "final := map[resource.URN]journal.Resource{}", code: "return nil",
	},
	{
		name: "a-move-is-never-called-off", seed: 8589934871, promise: "P5", file: "internal/stackops/move.go",
		at: "func (m *ResourceMove) hasToBeCalledOff(err error) bool {", code: "return false",
	},
	{
		name: "a-rename-forgets-that-it-has-copied", seed: 113159, promise: "P5", file: "internal/stackops/rename.go",
		at: "move.Resources = []resource.URN{stack.Name.RootURN()}", code: "move.Resources = nil",
	},
	{
		name: "a-record-with-no-state-keeps-former-URNs", seed: 1816, promise: "P6", file: "internal/owners/next.go",
		at: "stored := c.Stored", code: "if len(c.States) == 0 && stored != nil { c.States = stored.States }",
	},
	{
		name: "an-emptied-record-keeps-former-URNs", seed: 324697, promise: "P6", file: "internal/claims/claim.go",
		at: `ownership.ImportedAs = nil, nil, ""`, code: "ownership = *old.Ownership",
	},
	{
		name: "an-import-takes-back-what-has-moved", seed: 330324, promise: "P8", file: "internal/stackops/heirs.go",
		at: "func (c comeback) checkReturning(ctx context.Context, returning []*records.State) error {", code: "return nil",
	},
	{
		name: "a-create-that-was-never-seen-is-forgotten", seed: 332413, promise: "P5", file: "internal/claims/ledger.go",
		at: "func (l *Ledger) hideNewOperations(key string, now *records.Record) {", code: "return",
	},
	{
		name: "a-saved-rename-outlives-its-record", seed: 349212, promise: "P4", file: "internal/claims/unstored.go",
		at: "(origin != change || isOvertaken(was, is, now, recordedSince))", code: "isLeftBehind = false",
	},
	{
		name: "a-successor-name-is-not-read", seed: 363331, promise: "P5", file: "internal/binding/search.go",
		at: "func (s *Search) readSuccessor(ctx context.Context, scope listers.Scope) (conclusive bool) {", code: "return true",
	},
	{
		name: "a-restore-misses-the-rename-of-a-replaced-object", seed: 357056, promise: "P5", file: "internal/sameobject/sameobject.go",
		at: "func Certainly(a, b *records.State) bool {", code: "return false",
	},
	{
		name: "a-dropped-object-passes-for-its-replacement", seed: 368987, promise: "P5", file: "internal/stackops/open_creates.go",
		with: "an-object-that-had-a-record-passes-for-a-new-one",
		at:   "func releaseReplacedObjects(ctx context.Context, stack *stacks.Stack, snapshot *records.Snapshot) error {", code: "return nil",
	},
	{
		name: "a-moved-object-with-no-markers-is-taken-back", seed: 17180196059, promise: "P8", file: "internal/binding/namesake.go",
		at: "note, err = released.Find(ctx, s.update.Stack, s.urn.Type(), live.Id)", code: "note = nil",
	},
	{
		name: "a-ring-of-records-is-moved", seed: 403104, promise: "P3", file: "internal/stackops/rings.go",
		at: "states []*records.State, refused *refusal.Error) error {", code: "return nil",
	},
	{
		name: "another-run's-former-URNs-are-dropped", seed: 430046, promise: "P5", file: "internal/claims/rename.go",
		at: "func (l *Ledger) noteFormerNames(key string, old, now *records.Record) {", code: "return",
	},
	{
		name: "a-rename-back-trusts-the-old-state", seed: 463927, promise: "P5", file: "internal/owners/next.go",
		at: "func (c Change) mayHaveOldMarkers(urn resource.URN) bool {", code: "c.Sources = c.Sources[:1]",
	},
	{
		name: "a-command-overlooks-an-interrupted-create", seed: 453697, promise: "P5", file: "internal/claims/creates.go",
		with: "an-object-that-had-a-record-passes-for-a-new-one",
		at:   "func countCreates(raw *records.Record) int {", code: "return 0",
	},
	{
		name: "a-refusal-lists-an-object-twice", seed: 442295, promise: "P5", file: "internal/vetting/vetting.go",
		at: "isListed[underNewURN] = true", code: "clear(isListed)",
	},
	{
		name: "a-rename-back-passes-for-a-refresh", seed: 523820, promise: "P4", file: "internal/claims/rename.go",
		with: "a-rename-goes-back-to-a-record-that-was-left-behind a-new-record-goes-before-the-old-one an-old-record-is-not-removed-with-the-new-one",
		at:   "_, isOld := l.renames[key]", code: "return isOld",
	},
	{
		name: "an-old-state-overrules-an-alias", seed: 537842, promise: "P5", file: "internal/journal/references.go",
		at: "parent, urn := renames[state.Parent], state.URN", code: "if state.Delete && !live[urn] && parent != \"\" && parent.QualifiedType() != resource.RootStackType { delete(renames, urn) }",
	},
	{
		name: "a-paused-rename-is-not-stopped", seed: 554622, promise: "P4", file: "internal/claims/rename.go",
		at: "func (c *commit) stopOthersRename(ctx context.Context, key string) error {", code: "return nil",
	},
	{
		name: "an-interrupted-create-is-moved", seed: 579677, promise: "P5", file: "internal/stackops/move.go",
		at: "isOfMovingResource := func(create records.Operation) bool {", code: "return false",
	},
	{
		name: "a-release-wipes-a-new-owner's-markers", seed: 597051, promise: "P8", file: "internal/liveops/live_object.go",
		at: "func hasOtherMarkers(now, before, wanted markers.Tags) bool {", code: "return false",
	},
	{
		name: "a-former-URN's-object-fails-the-create", seed: 599670, promise: "P5", file: "internal/binding/namesake.go",
		at: "\tcase !seen.Markers.NamesResource(s.urn):", code: "return",
	},
	{
		name: "a-create-that-a-third-run-saw-end-is-overlooked", seed: 720209, promise: "P5", file: "internal/claims/creates.go",
		at: "l.claimedByUs(raw) && operation.Run != l.lease.ID()", code: "hasEnded = operation.Run == \"\" || l.others.Ended(operation.Run)",
	},
	{
		name: "markers-are-not-read-again-after-a-retry", seed: 746026, promise: "P8", file: "internal/claims/conflict.go",
		at: "func (l *Ledger) HasMetOthersSince(since time.Time) bool {", code: "return false",
	},
	{
		name: "a-renamed-object-is-bound", seed: 727482, promise: "P8", file: "internal/vetting/final.go",
		at: "func (f *Final) CheckUnrecorded(ctx context.Context, urn resource.URN, id string) error {", code: "return nil",
	},
	{
		name: "a-gone-resource-comes-back-under-an-alias", seed: 796458, promise: "P2", file: "internal/claims/refresh.go",
		at: "func (c *commit) refuseCreatesBesideKeptRecords() {", code: "return",
	},
	{
		name: "a-delete-of-what-awaits-replacement-gives-way", seed: 901522, promise: "P5", file: "internal/claims/refresh.go",
		at: "awaitsReplacement := func(state *records.State) bool { return state.PendingReplacement }", code: "awaitsReplacement = func(*records.State) bool { return false }",
	},
	{
		name: "a-late-write-outlasts-a-change-of-key", seed: 936285, promise: "P5", file: "internal/claims/key_change.go",
		at: "func (l *Ledger) outdateLateWrites(ctx context.Context) error {", code: "return nil",
	},
	{
		name: "half-of-a-rename-is-saved", seed: 990109, promise: "P4", file: "internal/claims/unstored.go",
		at: "func (l *Ledger) isHalfOfUnrefusedRename(key string) bool {", code: "return false",
	},
	{
		name: "a-removed-lease-is-created-again", seed: 1097956, promise: "P2", file: "internal/lease/lease.go",
		at: "\t\tvar version stores.Version", code: "createsAgain = false",
	},
	{
		name: "a-changed-option-passes-for-a-refresh", seed: 1112007, promise: "P6", file: "internal/claims/refresh.go",
		at: "func (l *Ledger) optionsWithoutGone(state *records.State) map[use]bool {", code: "return nil",
	},
	{
		name: "a-change-of-key-is-not-announced", seed: 3212568, promise: "P5", file: "internal/claims/key_change.go",
		at: "func (l *Ledger) announceKeyChange(ctx context.Context, key string) error {", code: "return nil",
	},
	{
		name: "a-gone-object's-state-keeps-its-ID", seed: 201516, promise: "P5", file: "internal/binding/namesake.go",
		at: "if s.update.Table.ObjectOf(holder).FreesItsName() {", code: "return holder",
	},
	{
		name: "a-removal-counts-after-a-takeover", seed: 1146193, promise: "P4", file: "internal/claims/write.go",
		at: "case gone && body == nil && l.claimedByUs(l.stored[key].raw):", code: "return \"\", nil",
	},
	{
		name: "a-restore-forgets-later-urns", seed: 5030846, promise: "P5", file: "internal/stackops/restore.go",
		at: "func (r *restore) laterRecords(ctx context.Context) ([]*records.Record, error) {", code: "return r.stack.Ledger.State().Records(), nil",
	},
	{
		name: "an-earlier-state-accepts-no-later-urn", seed: 5341891, promise: "P5", file: "internal/stackops/renamed.go",
		at: "for _, record := range later {", code: "continue",
	},
	{
		name: "a-create-under-a-new-urn-is-not-listed", seed: 5487723, promise: "P5", file: "internal/claims/announce.go",
		at: "i.nextURN = l.unlistedNextURN(key)", code: "if l.checked[key].Withdraws { i.nextURN = \"\" }",
	},
	{
		name: "a-record-stays-under-an-old-key", seed: 206159767532, promise: "P5", file: "internal/claims/key_change.go",
		at: "added *records.Record, version stores.Version) error {", code: "return nil",
	},
	{
		name: "a-run-goes-by-the-old-half-of-a-rename", seed: 8092903, promise: "P5", file: "internal/recorded/renames.go",
		at: "func (i Index) WithoutRenamed() Index {", code: "return i",
	},
	{
		name: "the-first-match-settles-a-replacement", seed: 8163183, promise: "P5", file: "internal/binding/search.go",
		at: "func (s *Search) hasFoundEnough(ctx context.Context) bool {", code: "return len(s.matches) > 0",
	},
	{
		name: "a-ring-is-removed-as-it-is", seed: 8301679, promise: "P3", file: "internal/stackops/rings.go",
		at: "changed, final map[resource.URN]journal.Resource) error {", code: "return nil",
	},
	{
		name: "a-rename-drops-the-urns-that-others-have-listed", seed: 8339891, promise: "P5", file: "internal/claims/rename.go",
		at: "func (l *Ledger) keepFormerNames(key string) {", code: "return",
	},
	{
		name: "a-recovery-undoes-a-rename", seed: 8623116, promise: "P8", file: "internal/claims/unstored.go",
		at: "func (l *Ledger) wouldUndoRename(change *savedChange) bool {", code: "return false",
	},
	{
		name: "a-third-try-brings-a-lease-back", seed: 9116551, promise: "P2", file: "internal/lease/lease.go",
		at: "createsAgain = createsAgain || attempt > 0 && l.version == \"\"", code: "createsAgain = attempt > 0 && l.version == \"\"",
	},
	{
		name: "a-read-may-mix-two-keys", seed: 9131238, promise: "P5", file: "internal/stacks/secrets.go",
		at: "func (s *Stack) mayMixKeys(header *Header) bool {", code: "return false",
	},
	{
		name: "an-object-that-had-a-record-passes-for-a-new-one", seed: 9532463, promise: "P5", file: "internal/binding/search.go",
		at: "mayHaveHadRecord(ctx context.Context, id string) bool {", code: "return false",
	},
	{
		name: "a-rename-goes-back-to-a-record-that-was-left-behind", seed: 9382977, promise: "P4", file: "internal/run/commit.go",
		at: "func (r *Run) finishEarlierRenames(ctx context.Context) {", code: "return", with: "a-rename-goes-over-an-old-record",
	},
	{
		name: "only-a-record-with-markers-lists-its-next-urn", seed: 10292585, promise: "P5", file: "internal/claims/rename.go",
		at: "\t// The old record may not know of any markers yet, as after an import or an adoption.", code: "if old.Ownership.By != records.ByMarker { return \"\" }",
	},
	{
		name: "an-old-object-is-taken-to-have-the-markers-in-its-state", seed: 10044815, promise: "P5", file: "internal/owners/next.go",
		at: "although its object has since been given another.", code: "c.States = slices.DeleteFunc(slices.Clone(c.States), func(state *records.State) bool { return state.Delete })",
	},
	{
		name: "a-removal-outlasts-its-record", seed: 10276379, promise: noPanic, file: "internal/claims/stage.go",
		at: "func (l *Ledger) reviewRemoval(key string, raw *records.Record) {", code: "l.uncheckedRemovals[key] = true; return",
	},
	{
		name: "a-stack-is-closed-with-one-write", seed: 10687085, promise: "P5", file: "internal/claims/handover.go",
		at: "key string, handover records.Record) error {", code: "return nil",
	},
	{
		name: "a-second-rename-forgets-the-first", seed: 10675924, promise: "P4", file: "internal/claims/stage.go",
		at: "keyBeforeUnwrittenRename(key string) string {", code: "return key",
	},
	{
		name: "a-new-record-goes-before-the-old-one", seed: 38665515076, promise: "P4", file: "internal/claims/rename.go",
		at: "func (l *Ledger) hidesOldRecord(key string) bool {", code: "return false",
		with: "a-run-goes-on-beside-an-unfinished-rename",
	},
	{
		name: "an-old-record-is-not-removed-with-the-new-one", seed: 10809412, promise: "P4", file: "internal/claims/rename.go",
		with: "a-new-record-goes-before-the-old-one a-run-goes-on-beside-an-unfinished-rename",
		at:   "func (l *Ledger) stageOldRecords() {", code: "return",
	},
	{
		name: "a-rename-counts-on-a-dead-runs-redirect", seed: 20322942, promise: "P4", file: "internal/claims/rename.go",
		at: "func (l *Ledger) hasOwnRedirect(from, to string) bool {", code: "return l.newKeys[from] != \"\"",
	},
	{
		name: "a-change-of-key-takes-other-ciphertext-for-its-own", seed: 20205731, promise: "P5", file: "internal/claims/conflict.go",
		at: "func (l *Ledger) mayBeDropped(next *records.Record) bool {", code: "return len(operationsBy(l.lease.ID(), next)) == 0 && l.KeyChange() == nil",
	},
	{
		name: "a-recovery-forgets-a-later-create", seed: 11751718, promise: "P5", file: "internal/claims/unstored.go",
		at: "withUnseenCreates(now *records.Record, run string) *records.Record {", code: "return c.is",
	},
	{
		name: "an-import-cannot-end-a-restore", seed: 30054032, promise: "P5", file: "internal/stackops/restore_unfinished.go",
		at: "func takeForImport(ctx context.Context, stack *stacks.Stack) error {", code: "if err := stack.CheckOurs(); err != nil { return err }",
	},
	{
		name: "an-import-does-not-look-in-the-log", seed: 30168585, promise: "P5", file: "internal/stackops/renamed.go",
		at: "func latelyDroppedRecords(ctx context.Context, stack *stacks.Stack) (own []*records.Record, _ error) {", code: "return nil, nil",
	},
	{
		name: "a-state-that-was-deleted-first-needs-no-provider", seed: 32129050, promise: "P5", file: "internal/claims/order.go",
		at: "func (l *Ledger) keysThatWouldStrandAState() map[string]bool {", code: "return nil", with: "a-command-that-is-alone-announces-nothing",
	},
	{
		name: "a-state-with-the-id-of-a-replaced-one-is-sure-to-go", seed: 42981697449, promise: "P8", file: "internal/deletes/deletes.go",
		at: "func (p Progress) surelyGoing(forecast Forecast, beginning []*records.State) []*records.State {", code: "return forecast.Going",
	},
	{
		name: "a-command-brings-back-a-stack-that-has-gone", seed: 33014438, promise: "P8", file: "internal/stacks/stack.go",
		with: "a-create-reuses-the-id-of-an-object-that-has-moved",
		at:   "\texisted, before := storedKey() != nil, cmp.Or(storedKey(), s.Keys.SecretsProvider)", code: "existed = false",
	},
	{
		name: "a-create-reuses-the-id-of-an-object-that-has-moved", seed: 738767389350, promise: "P8", file: "internal/binding/namesake.go",
		at: "func (s *Search) judgeFreeID(ctx context.Context, id string) {", code: "return",
	},
	{
		name: "a-recovered-rename-forgets-the-old-urn", seed: 33043663, promise: "P5", file: "internal/claims/unstored.go",
		at: "func (l *Ledger) noteOldURN(change *savedChange) {", code: "return",
	},
	{
		name: "a-pause-over-the-notes-goes-unnoticed", seed: 35023675, promise: "P2", file: "internal/intercept/create.go",
		at: "during which the run may have been paused.", code: "return p.createAndTrack(ctx, u, request, next)",
	},
	{
		name: "a-note-is-written-before-the-claim", seed: 37020158, promise: "P5", file: "internal/run/begin.go",
		at: "\tr.planClaims(batch, forecast)", code: "_ = r.writeRetainedNotes(ctx, batch.deletes)",
	},
	{
		name: "a-replacement-takes-the-name-of-its-old-object", seed: 61181197, promise: "P5", file: "internal/binding/namesake.go",
		at: "func (s *Search) isCreatedBeside(holder *records.State) bool {", code: "return false",
	},
	{
		name: "an-old-object-under-an-alias-is-another-resources", seed: 81116079, promise: "P5", file: "internal/binding/namesake.go",
		at: "func (s *Search) isOwn(state *records.State) bool {", code: "if state.Delete && state.URN != s.urn { return false }",
	},
	{
		name: "a-note-outlasts-a-second-read-that-fails", seed: 901978155835, promise: "P5", file: "internal/intercept/create.go",
		at: "request *rpc.CreateRequest, freeID string) error {", code: "freeID = \"\"",
	},
	{
		name: "a-create-goes-ahead-beside-an-outdated-note", seed: 184718617403, promise: "P5", file: "internal/intercept/create.go",
		at: "\tif err := p.removeOutdatedNotes(ctx, u, plan, request, search.FreeID); err != nil {", code: "return p.createAndTrack(ctx, u, request, next)",
	},
	{
		name: "a-cycle-through-a-new-urn-is-missed", seed: 90001950, promise: "P3", file: "internal/claims/check.go",
		at: "so a cycle may lead back to that.", code: "return nil",
	},
	{
		name: "a-rename-goes-over-an-old-record", seed: 93045091, promise: "P4", file: "internal/claims/rename.go",
		at: "func (c *commit) checkNewKeyIsVacant(key string) error {", code: "return nil", with: "a-run-goes-on-beside-an-unfinished-rename",
	},
	{
		name: "a-run-goes-on-beside-an-unfinished-rename", seed: 110669882, promise: "P3", file: "internal/run/commit.go",
		at: "\t\tr.isFrozen = true", code: "r.isFrozen = false",
	},
	{
		name: "the-log-gives-both-halves-of-a-rename", seed: 110772182, promise: "P4", file: "internal/runlog/renames.go",
		at: "func hasBothHalvesOfARename(state State) bool {", code: "return false",
	},
	{
		name: "a-step-begins-on-a-rename-that-is-not-written", seed: 111655907, promise: "P5", file: "internal/run/commit.go",
		at: "writeRenamesBefore(ctx context.Context, begins []*journal.Entry) error {", code: "return nil",
	},
	{
		name: "a-command-that-is-alone-announces-nothing", seed: 112286041, promise: "P3", file: "internal/claims/announce.go",
		at: "func (l *Ledger) unannouncedAlone(key string) intent {", code: "return intent{}",
	},
	{
		name: "an-import-announces-no-removal", seed: 107486585588, promise: "P3", file: "internal/claims/announce.go",
		at: "func (l *Ledger) unannouncedAlone(key string) intent {", code: "if l.Next(key) == nil { return intent{} }",
	},
	{
		name: "a-batch-that-is-sent-again-gets-another-reply", seed: 113444569, promise: "P5", file: "internal/run/batch.go",
		at: "hasBeenLetThrough(entries []*journal.Entry) bool {", code: "return false",
	},
	{
		name: "a-note-is-removed-during-its-move", seed: 115031959, promise: "P8", file: "internal/released/notes.go",
		at: "knows that none is under way.", code: "return true",
	},
	{
		name: "the-log-lacks-a-urn-that-another-run-has-listed", seed: 115735215, promise: "P5", file: "internal/claims/run_log.go",
		at: "saveAgainInRunLog(record *records.Record) {", code: "return",
	},
	{
		name: "an-import-goes-on-without-the-log", seed: 1185526708911, promise: "P5", file: "internal/stackops/renamed.go",
		at: "LatelyReplaced(ctx, runsSearched)", code: "err = nil",
	},
	{
		name: "no-new-record-of-a-ring-is-written-first", seed: 131032666, promise: "P5", file: "internal/claims/rings.go",
		at: "stageWayIntoRing() bool {", code: "return false",
	},
	{
		name: "no-old-record-of-a-ring-is-removed-first", seed: 131032666, promise: "P5", file: "internal/claims/rings.go",
		at: "isInRingOfOldRecords(key string, ready []string) bool {", code: "return false",
	},
	{
		name: "any-resource-passes-for-the-renamed-one", seed: 20328, promise: "P4", file: "records/assemble.go",
		at: "func (r *Record) HasMovedTo(next *Record) bool {", code: "return r != nil && next != nil && r.MovedTo == next.URN && len(next.States) > 0",
	},
	{
		name: "a-new-record-lacks-the-id-of-its-rename", seed: 236, promise: "P4", file: "internal/claims/rename.go",
		at: "withMovesIn(w write) *records.Record {", code: "return w.record",
	},
	{
		name: "a-late-write-brings-a-stack-back", seed: 210093729, promise: "P3", file: "internal/claims/read.go",
		at: "func HasStates(ctx context.Context, store stores.Store, stack records.Stack) (bool, error) {", code: "n, err := CountResources(ctx, store, stack); return n > 0, err",
		with: "a-stack-that-has-just-gone-is-opened",
	},
	{
		name: "a-stack-that-has-just-gone-is-opened", seed: 210093729, promise: "P3", file: "internal/stacks/stack.go",
		at: "func (s *Stack) IsAbsent() bool {", code: "if s.HasRecords() { return false }", with: "a-late-write-brings-a-stack-back",
	},
	{
		name: "new-inputs-give-way-to-a-dead-run", seed: 250969486, promise: "P6", file: "internal/claims/refresh.go",
		at: "stepsBuildOn(old, next *records.Record) bool {", code: "return next == nil || len(needs(next)) != len(needs(old))",
	},
	{
		name: "an-update-for-the-markers-records-additions", seed: 280467477, promise: "P5", file: "internal/intercept/marker_update.go",
		at: "asked *rpc.UpdateRequest, outputs *structpb.Struct) {", code: "return",
	},
	{
		name: "older-states-pass-for-proof-of-the-markers", seed: 310843477, promise: "P5", file: "internal/claims/rename.go",
		at: "haveStatesChanged(old, now *records.Record) bool {", code: "return false",
	},
	{
		name: "a-resource-that-is-back-still-counts-as-gone", seed: 230126111, promise: "P6", file: "internal/claims/refresh.go",
		at: "func (l *Ledger) noteReturn(key string, raw *records.Record) {", code: "return",
	},
	{
		name: "a-create-takes-an-object-of-the-former-stack", seed: 240213703, promise: "P8", file: "internal/binding/namesake.go",
		at: "func namesAnotherStack(object deletevet.Object) bool {", code: "return false",
	},
}

func TestPinnedSeedsBreakNoPromise(t *testing.T) {
	for _, m := range mutants {
		if m.seed != 0 {
			broken, _ := playAlone(t, generate(m.seed, nil), nil)
			assert.Nil(t, broken, "seed %d, for %s", m.seed, m.name)
		}
	}
}

// The simulation is worth something only if it fails without each rule. When a pinned seed no longer reaches its case, one of its variants usually does:
//
//	go test ./e2e/simulation -v -run TestEachMutantIsCaught/NAME -variants -histories 10000
func TestEachMutantIsCaught(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the simulation a second time")
	}
	binary := buildMutants(t)
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			first, count := *firstSeed, cmp.Or(*histories, 5*quickRange)
			if m.seed != 0 && (*histories == 0 || *variants) {
				first, count = m.seed, max(1, *histories)
			}
			r, _, err := runWorker(t.Context(), binary, t.TempDir(), first, count, "MUTANT="+m.name+" "+m.with)
			require.NoError(t, err)
			require.NotEmpty(t, r.Broken, "none of the %d histories from seed %d needs the rule", count, first)
			for seed, broken := range r.Broken {
				t.Logf("seed %d breaks %s: %s", seed, broken.Promise, broken.Text)
				assert.Regexp(t, "^("+m.promise+")$", broken.Promise)
				if m.with != "" {
					others, _, err := runWorker(t.Context(), binary, t.TempDir(), seed, 1, "MUTANT="+m.with)
					require.NoError(t, err)
					assert.Empty(t, others.Broken, "the other mutants are enough to break seed %d, so it does not show that this rule is needed", seed)
				}
			}
		})
	}
}

const mutantSwitch = `
import ("os"; "strings")
func isMutant(name string) bool { return strings.Contains(os.Getenv("MUTANT"), name) }
`

// buildMutants builds one copy of this test that has every mutant in it. The variable MUTANT names those that are switched on.
func buildMutants(t *testing.T) (binary string) {
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	sources := map[string]string{}
	for _, m := range mutants {
		file := filepath.Join(root, m.file)
		original, err := os.ReadFile(file)
		require.NoError(t, err)
		require.Equal(t, 1, strings.Count(string(original), m.at), "the place of %s in %s", m.name, m.file)
		sources[file] = strings.Replace(cmp.Or(sources[file], string(original)), m.at, fmt.Sprintf("%s\nif isMutant(%q) {\n%s\n}\n", m.at, m.name, m.code), 1)
		dir := filepath.Dir(file)
		sources[filepath.Join(dir, "mutant.go")] = "package " + filepath.Base(dir) + mutantSwitch
	}
	dir, copies := t.TempDir(), map[string]string{}
	for file, source := range sources {
		copies[file] = filepath.Join(dir, fmt.Sprint(len(copies), ".go"))
		require.NoError(t, os.WriteFile(copies[file], []byte(source), 0o600))
	}
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "mutants.test")
	replacements, err := json.Marshal(map[string]any{"Replace": copies})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, replacements, 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-overlay", overlay, "-vet=off", "-ldflags=-s -w", "-o", binary).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return binary
}
