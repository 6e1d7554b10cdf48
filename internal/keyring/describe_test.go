package keyring

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"
)

func TestADescriptionHasPlainValuesSoThatTwoCiphertextsOfOneValueAreEqual(t *testing.T) {
	keys, _ := newKeyring()
	state := queueWith(obj{"name": encrypted("orders")}, obj{"arn": encrypted("arn:orders")})
	state.Provider = "urn:pulumi:dev::shop::pulumi:providers:aws::default::provider-1"

	described := keys.Describe(state, queueWith(obj{"region": encrypted("eu-west-1")}, obj{"region": "not the configuration"}))
	require.EqualValues(t, queue, described.Type)
	require.Equal(t, "queue-4711", described.ID)
	require.Equal(t, "provider-1", described.ProviderID)
	require.Equal(t, obj{"name": "orders"}, described.Inputs.AsMap())
	require.Equal(t, obj{"arn": "arn:orders"}, described.Outputs.AsMap())
	require.Equal(t, obj{"region": "eu-west-1"}, described.ProviderConfig.AsMap())
}

func TestADescriptionDoesNotPassPartOfAConfigurationForTheWhole(t *testing.T) {
	keys, _ := newKeyring()
	state := queueWith(obj{"name": undecryptable()}, obj{"arn": "arn:orders"})
	require.Nil(t, keys.Describe(state, nil).ProviderConfig)

	described := keys.Describe(state, queueWith(obj{"region": "eu-west-1", "accessKey": undecryptable()}, nil))
	require.Nil(t, described.ProviderConfig)
	require.Nil(t, described.Inputs)
	require.Equal(t, "queue-4711", described.ID)
	require.Equal(t, obj{"arn": "arn:orders"}, described.Outputs.AsMap())
}

func TestWhichObjectsOutliveTheirDelete(t *testing.T) {
	const (
		function, lambda = "aws:lambda/function:Function", "aws_lambda_function"
		random           = "random:index/randomId:RandomId"
	)
	skip := func(value any) obj { return obj{"skipDestroy": value} }
	for name, test := range map[string]struct {
		resourceType tokens.Type
		// terraform is empty where the answer does not depend on it, and so it must not be asked for.
		terraform       string
		inputs, outputs obj
		option, want    bool
	}{
		"no setting":                           {resourceType: function},
		"retainOnDelete":                       {resourceType: function, option: true, want: true},
		"retainOnDelete, of any provider":      {resourceType: random, option: true, want: true},
		"skipDestroy, of another provider":     {resourceType: random, outputs: skip(true)},
		"skipDestroy in the outputs":           {resourceType: function, terraform: lambda, outputs: skip(true), want: true},
		"skipDestroy in the inputs only":       {resourceType: function, terraform: lambda, inputs: skip(true), want: true},
		"the outputs overrule the inputs":      {resourceType: function, inputs: skip(true), outputs: skip(false)},
		"a secret skipDestroy":                 {resourceType: function, terraform: lambda, outputs: skip(encrypted(true)), want: true},
		"a skipDestroy that cannot be read":    {resourceType: function, outputs: skip(undecryptable())},
		"another secret that cannot be read":   {resourceType: function, terraform: lambda, outputs: obj{"skipDestroy": true, "key": undecryptable()}, want: true},
		"skipDestroy, of a type that has none": {resourceType: queue, terraform: "aws_sqs_queue", outputs: skip(true)},
		"a type that is never deleted":         {resourceType: "gcp:kms/cryptoKey:CryptoKey", terraform: "google_kms_crypto_key", want: true},
	} {
		t.Run(name, func(t *testing.T) {
			keys, _ := newKeyring()
			state := queueWith(test.inputs, test.outputs)
			state.Type, state.RetainOnDelete = test.resourceType, test.option
			require.Equal(t, test.want, keys.IsRetained(state, func() string {
				require.NotEmpty(t, test.terraform, "the Terraform type was asked for needlessly")
				return test.terraform
			}))
		})
	}
}
