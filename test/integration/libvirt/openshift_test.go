//go:build integration

package libvirt_test

import (
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const standInPullSecret = `{"auths": {"registry.example.com": {"auth": "it's-the-stand-in-secret"}}}`

// The guests, their network, the API server and oc are real. The installer and CoreOS are stand-ins.
func TestOpenShiftTemplateInstallsOnGuestsThatReadTheirIgnition(t *testing.T) {
	l, standIn := system(t), t.TempDir()
	testdata, err := filepath.Abs("testdata/openshift")
	must(t, err)
	jobs, err := os.ReadFile(filepath.Join(testdata, "jobs.hcl"))
	must(t, err)
	p := newProject(t, l, string(jobs))
	p.env = append(p.env, "STAND_IN="+standIn, "STAND_IN_PULL_SECRET="+standInPullSecret,
		"PATH="+testdata+":"+os.Getenv("PATH")+":"+os.Getenv("OC_BIN"))
	published := p.run(t, 0, "apply", "pipeline.hcl", "--out", "out")
	l.wantClean(t)

	must(t, filepath.WalkDir(filepath.Join(p.dir, "out"), func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(path)
		published += string(text)
		return err
	}))
	for _, want := range []string{
		"bootstrap-0 is a bootstrap on s390x", "control-0 is a master on s390x", "compute-0 is a worker on s390x",
		"client-compute-0=Approved serving-compute-0=Approved stranger= cluster=Managed",
	} {
		if !strings.Contains(published, want) {
			t.Errorf("no artifact says %q", want)
		}
	}
	for _, secret := range []string{"the-stand-in-secret", "stand-in-kubeadmin-password", "stand-in-admin-token"} {
		if strings.Contains(published, secret) {
			t.Errorf("%s was published", secret)
		}
	}
	checkInstallConfig(t, filepath.Join(standIn, "install-config.yaml"))
}

func checkInstallConfig(t *testing.T, path string) {
	type pool struct {
		Name, Architecture string
		Replicas           int
	}
	var config struct {
		APIVersion   string `yaml:"apiVersion"`
		BaseDomain   string `yaml:"baseDomain"`
		PullSecret   string `yaml:"pullSecret"`
		SSHKey       string `yaml:"sshKey"`
		ControlPlane pool   `yaml:"controlPlane"`
		Compute      []pool
		FIPS         bool
		Metadata     struct{ Name string }
		Platform     struct{ None *struct{} }
		Networking   struct {
			Type     string                        `yaml:"networkType"`
			Machines []struct{ CIDR netip.Prefix } `yaml:"machineNetwork"`
			Services []netip.Prefix                `yaml:"serviceNetwork"`
			Pods     []struct {
				CIDR       netip.Prefix
				HostPrefix int `yaml:"hostPrefix"`
			} `yaml:"clusterNetwork"`
		}
	}
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	must(t, decoder.Decode(&config))
	machines := config.Networking.Machines[0].CIDR
	if config.APIVersion != "v1" || config.PullSecret != standInPullSecret || !strings.HasPrefix(config.SSHKey, "ssh-") || !config.FIPS ||
		config.Platform.None == nil || config.ControlPlane != (pool{"master", "s390x", 1}) || config.Compute[0] != (pool{"worker", "s390x", 1}) ||
		machines.Overlaps(config.Networking.Pods[0].CIDR) || machines.Overlaps(config.Networking.Services[0]) {
		t.Errorf("install-config.yaml holds %+v", config)
	}
}
