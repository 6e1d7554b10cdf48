package settings

// The variables that a user may set, each of which [Flags] or [Variables] describes. Those that other packages name in their messages are exported.
const (
	BackendVariable          = "PLUNGE_BACKEND_URL"
	HomeVariable             = "PLUNGE_HOME"
	HostVariable             = "PULUMI_PROVIDER_PROXY"
	TokenVariable            = "PLUNGE_TOKEN"
	TokenFileVariable        = "PLUNGE_TOKEN_FILE"
	AudienceVariable         = "PLUNGE_OIDC_AUDIENCE"
	CAVariable               = "PLUNGE_TLS_CA"
	ConnectTimeoutVariable   = "PLUNGE_CONNECT_TIMEOUT"
	PrivateNetworkVariable   = "PLUNGE_PRIVATE_NETWORK"
	NoReplaceVariable        = "PLUNGE_NO_REPLACE"
	MaxDeletesVariable       = "PLUNGE_MAX_DELETES"
	NoOverwriteDriftVariable = "PLUNGE_NO_OVERWRITE_DRIFT"
	NoBreakVariable          = "PLUNGE_NO_BREAK"
	RefreshVariable          = "PLUNGE_REFRESH"
	CommitVariable           = "PLUNGE_PROGRAM_COMMIT"
	CommitTimeVariable       = "PLUNGE_PROGRAM_TIME"
	CPUProfileVariable       = "PLUNGE_CPU_PROFILE"
	PulumiBackendVariable    = "PULUMI_BACKEND_URL"

	waitVariable           = "PLUNGE_WAIT"
	allowOlderVariable     = "PLUNGE_ALLOW_OLDER_PROGRAM"
	importExistingVariable = "PLUNGE_IMPORT_EXISTING"
	showUnfindableVariable = "PLUNGE_SHOW_UNFINDABLE"
	takeFromStoreVariable  = "PLUNGE_TAKE_FROM_STORE"
	markersVariable        = "PLUNGE_MARKERS"
	rawMarkersVariable     = "PLUNGE_RAW_MARKERS"
	recordOwnedVariable    = "PLUNGE_RECORD_OWNED"
	randomNamesVariable    = "PLUNGE_ALLOW_RANDOM_AUTONAMES"
	replaceVariable        = "PLUNGE_REPLACE"
	listersVariable        = "PLUNGE_LISTERS"
	indexWaitVariable      = "PLUNGE_INDEX_WAIT"
	storeTimeoutVariable   = "PLUNGE_STORE_TIMEOUT"
	logVariable            = "PLUNGE_LOG"
	logRetentionVariable   = "PLUNGE_LOG_RETENTION"
	automationVariable     = "PULUMI_AUTOMATION_API"
	reportVariable         = "PLUNGE_REPORT"
	recordCacheVariable    = "PLUNGE_RECORD_CACHE"
)

// The variables by which plunge's processes tell their descendants something. [Inherited] says what each one holds.
const (
	HistoryVariable    = "PLUNGE_INTERNAL_HISTORY"
	givenFlagsVariable = "PLUNGE_INTERNAL_FLAGS"
	startDirVariable   = "PLUNGE_INTERNAL_START_DIR"
	scriptDirVariable  = "PLUNGE_INTERNAL_DIR"
	overriddenVariable = "PLUNGE_INTERNAL_OVERRIDDEN"
	knownCLIVariable   = "PLUNGE_INTERNAL_CLI"
	// ownHostVariable repeats the host's address if that host is a plunge process and not a plunged. It tells
	// [Settings.ProgramEnv] that the port and the token last for only one run.
	ownHostVariable = "PLUNGE_INTERNAL_OWN_HOST"
	// fencedVariable holds the PULUMI_BACKEND_URL that a fence has replaced.
	fencedVariable = "PLUNGE_INTERNAL_BACKEND_URL"
)
