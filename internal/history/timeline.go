package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orchestrator/internal/artifact"
)

// otherMonitors is a key in a run's disruption. It says that a monitor which is not named saw none:
// a timeline lists only the backends that failed.
const otherMonitors = ""

// addTimelines takes disruption and operators' conditions from an imported job's timelines.
func (b *builder) addTimelines() (problems []error) {
	var lost map[[2]string]float64
	_ = filepath.WalkDir(b.Folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !strings.HasPrefix(entry.Name(), "e2e-timelines_spyglass_") || filepath.Ext(path) != ".json" {
			return nil
		}
		if lost == nil {
			lost = map[[2]string]float64{}
		}
		if err := eachInterval(path, func(item artifact.Interval) { b.addInterval(item, lost) }); err != nil {
			problems = append(problems, fmt.Errorf("unreadable timeline %s: %w", entry.Name(), err))
		}
		return nil
	})
	if b.Disruption == nil && lost != nil && len(problems) == 0 {
		b.Disruption = map[string]float64{otherMonitors: 0}
		for key, seconds := range lost {
			b.Disruption[key[0]] = max(b.Disruption[key[0]], seconds)
		}
	}
	return problems
}

// addInterval adds up lost seconds by backend and row.
func (b *builder) addInterval(item artifact.Interval, lost map[[2]string]float64) {
	if item.Source != artifact.SourceDisruption && item.Source != artifact.SourceOperatorState || item.Level == "Info" {
		return
	}
	var words []string
	for _, key := range slices.Sorted(maps.Keys(item.Locator.Keys)) {
		words = append(words, item.Locator.Keys[key])
	}
	if condition := item.Message.Annotations["condition"]; condition != "" {
		words = append(words, condition+"="+item.Message.Annotations["status"])
	}
	row := strings.Join(words, " ")
	b.addSpan(row, item.Message.Reason+" "+item.Message.HumanMessage)
	if backend := item.Locator.Keys["backend-disruption-name"]; backend != "" && item.Level == "Error" && !item.From.IsZero() && item.To.After(item.From) {
		lost[[2]string{backend, row}] += item.To.Sub(item.From).Seconds()
	}
}

// eachInterval streams a timeline, for real ones have tens of megabytes.
func eachInterval(path string, visit func(artifact.Interval)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	decoder := json.NewDecoder(file)
	for {
		token, err := decoder.Token()
		if err != nil {
			return fmt.Errorf(`find "items": %w`, err)
		}
		if token == "items" {
			break
		}
	}
	if token, err := decoder.Token(); err != nil || token != json.Delim('[') {
		return err
	}
	for decoder.More() {
		var item artifact.Interval
		// Older releases wrote locators and messages as text. The other fields are still filled in.
		err := decoder.Decode(&item)
		if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !mistyped {
			return err
		}
		visit(item)
	}
	_, err = decoder.Token()
	return err
}
