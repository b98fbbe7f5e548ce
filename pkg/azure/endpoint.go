package azure

import (
	"os"
	"strings"
)

// endpoints are the addresses of one cloud.
type endpoints struct{ authority, resourceManager string }

var clouds = map[string]endpoints{
	"public":       {"https://login.microsoftonline.com/", "https://management.azure.com"},
	"usgovernment": {"https://login.microsoftonline.us/", "https://management.usgovcloudapi.net"},
	"china":        {"https://login.chinacloudapi.cn/", "https://management.chinacloudapi.cn"},
}

// cloudNamed also takes the spellings of the Azure CLI, kubelogin and Terraform.
func cloudNamed(name string) (endpoints, bool) {
	name = strings.ToLower(name)
	if name == "azurecloud" {
		name = "public"
	}
	found, ok := clouds[strings.TrimSuffix(strings.TrimPrefix(name, "azure"), "cloud")]
	return found, ok
}

// endpoints has no resourceManager when the pod names an authority that we do not know.
func (c *Config) endpoints() endpoints {
	if named, ok := cloudNamed(c.Cloud); ok {
		return named
	}
	authority := strings.TrimRight(os.Getenv("AZURE_AUTHORITY_HOST"), "/") + "/"
	switch authority {
	case "/":
		return clouds["public"]
	case "https://login.partner.microsoftonline.cn/":
		return endpoints{authority, clouds["china"].resourceManager}
	}
	for _, known := range clouds {
		if strings.EqualFold(known.authority, authority) {
			return known
		}
	}
	return endpoints{authority: authority}
}
