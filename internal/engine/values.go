package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"orchestrator/internal/pluginhost"
	"orchestrator/internal/site"
	"orchestrator/internal/store"
	"orchestrator/pipelines"
)

const valuesFormat = 1

// valuesFile holds a job's values as they were written. The journal has only their masked form.
type valuesFile struct {
	Format int               `json:"format"`
	Values map[string]string `json:"values"`
}

// valuedSite is a site that keeps its values in a private file, for resume and for dependants.
type valuedSite struct {
	*site.Site
	path      string
	inherited map[string]string

	mutex  sync.Mutex
	values map[string]string
}

func (r *Run) valuesPath(job string) string {
	return filepath.Join(r.engine.Store.JobDir(r.ID, job), "values.json")
}

func (r *Run) openValuedSite(plan *pipelines.Job) (*valuedSite, error) {
	valued := &valuedSite{path: r.valuesPath(plan.Name), inherited: map[string]string{}}
	for _, need := range plan.Needs {
		if err := readValues(r.valuesPath(need), valued.inherited); err != nil {
			return nil, err
		}
	}
	valued.values = maps.Clone(valued.inherited)
	if err := readValues(valued.path, valued.values); err != nil {
		return nil, err
	}
	var err error
	valued.Site, err = r.openSite(plan, func(provider pipelines.Provider) (pluginhost.Provider, error) {
		return openProvider(r.engine.Plugins, plan.Dir, provider)
	})
	if err != nil {
		return nil, err
	}
	valued.SetValues(maps.Clone(valued.values))
	if _, missing := os.Stat(valued.path); missing != nil && len(valued.values) > 0 {
		// Dependants get what this job got.
		if err := valued.save(); err != nil {
			return nil, errors.Join(err, valued.Close())
		}
	}
	return valued, nil
}

func readValues(path string, into map[string]string) error {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var file valuesFile
	if err == nil {
		err = json.Unmarshal(content, &file)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	if file.Format > valuesFormat {
		return &store.NewerError{What: path, Format: file.Format, Known: valuesFormat}
	}
	maps.Copy(into, file.Values)
	return nil
}

func (s *valuedSite) AddValues(values map[string]string) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	maps.Copy(s.values, values)
	return s.save()
}

func (s *valuedSite) Reset() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.values = maps.Clone(s.inherited)
	return errors.Join(s.Site.Reset(), s.save())
}

func (s *valuedSite) save() error {
	s.SetValues(maps.Clone(s.values))
	content, err := json.Marshal(valuesFile{Format: valuesFormat, Values: s.values})
	if err == nil {
		err = store.WritePrivate(s.path, content)
	}
	if err != nil {
		return fmt.Errorf("keep the job's values: %w", err)
	}
	return nil
}
