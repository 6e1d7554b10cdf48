package simcloud

// NativeMetadata describes the provider's types when it is installed as aws-native, in the form of that provider's metadata.json.
const NativeMetadata = `{"resources": {
	"aws-native:logs:LogGroup": {"cf": "AWS::Logs::LogGroup", "tagsProperty": "tags", "tagsStyle": "keyValueArray",
		"autoNamingSpec": {"sdkName": "name", "maxLength": 512}, "primaryIdentifier": ["name"]},
	"aws-native:sagemaker:App": {"cf": "AWS::SageMaker::App", "tagsProperty": "tags", "tagsStyle": "keyValueArrayCreateOnly"},
	"aws-native:lambda:Function": {"cf": "AWS::Lambda::Function", "tagsProperty": "tags", "tagsStyle": "keyValueArray", "writeOnly": ["value"]}}}`
