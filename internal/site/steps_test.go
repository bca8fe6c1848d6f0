package site_test

import (
	"testing"

	"orchestrator/internal/site/sitetest"
)

func TestOnThisMachine(t *testing.T) {
	t.Parallel()
	sitetest.Anywhere(t, nil)
}

func TestOnLocalNodes(t *testing.T) {
	t.Parallel()
	sitetest.Anywhere(t, sitetest.Local)
	sitetest.OnNodes(t, sitetest.Local)
}

func TestOverSSH(t *testing.T) {
	t.Parallel()
	sitetest.Anywhere(t, sitetest.SSH)
	sitetest.OnNodes(t, sitetest.SSH)
	sitetest.OverSSH(t, sitetest.SSH)
}
