package listers

const (
	// notObjectGroups are the provider's own modules, which look like API groups in a token but name no kind of object.
	notObjectGroups = `helm.sh kustomize meta yaml`

	// builtInGroups are the API groups that come with Kubernetes, besides the core one.
	builtInGroups = `admissionregistration.k8s.io apiextensions.k8s.io apiregistration.k8s.io apps auditregistration.k8s.io
		autoscaling batch certificates.k8s.io coordination.k8s.io discovery.k8s.io events.k8s.io extensions
		flowcontrol.apiserver.k8s.io networking.k8s.io node.k8s.io policy rbac.authorization.k8s.io resource.k8s.io
		scheduling.k8s.io settings.k8s.io storage.k8s.io storagemigration.k8s.io`

	// unlistedKinds are the built-in kinds that are not listed: Events are too many, and a cluster does not store Bindings.
	unlistedKinds = `Binding Event`

	// clusterScopedKinds are built in, and in no namespace.
	clusterScopedKinds = `APIService AuditSink CSIDriver CSINode CertificateSigningRequest ClusterCIDR ClusterRole
		ClusterRoleBinding ClusterTrustBundle ComponentStatus CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema
		IPAddress IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace
		Node PersistentVolume PodSecurityPolicy PriorityClass PriorityLevelConfiguration ResourceClass ResourceSlice
		RuntimeClass ServiceCIDR StorageClass StorageVersionMigration ValidatingAdmissionPolicy
		ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass`
)
