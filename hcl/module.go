package hcl

import (
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// module is the parsed files of a pipeline or a template.
type module struct {
	at, folder place
	bodies     []*hclsyntax.Body
	blocks     hclsyntax.Blocks
	variables  map[string]*variable
	// locals is in an order in which each follows those that it reads.
	locals []local
}

// parseModule reads a file, or a folder's files. It returns nil if any of them cannot be parsed.
func (l *loader) parseModule(at place, s *schema, usedAt hcl.Range) *module {
	title, where := "Cannot read the pipeline", "The top level"
	if s == templateSchema {
		title, where = "Cannot read the template", "A template"
	}
	files, folder, err := l.disk.moduleFiles(at)
	if err != nil {
		l.errorf(usedAt, title, "%s", l.disk.explain(at, err))
		return nil
	}
	m, whole := &module{at: at, folder: folder}, true
	for _, file := range files {
		if file != at && l.isVarFile(file) {
			continue
		}
		content, err := l.disk.read(file)
		if err != nil {
			l.errorf(usedAt, title, "%s", l.disk.explain(file, err))
			whole = false
			continue
		}
		body := l.parse(l.disk.shown(file), normalize(content))
		if body == nil {
			whole = false
			continue
		}
		l.checkBody(body, s, where)
		l.prepare(body)
		m.bodies, m.blocks = append(m.bodies, body), append(m.blocks, body.Blocks...)
	}
	if !whole {
		return nil
	}
	l.declareVariables(m)
	l.declareLocals(m)
	return m
}

// isVarFile keeps a variable file that ends in .hcl from being read as part of the pipeline beside it.
func (l *loader) isVarFile(file place) bool {
	if file.builtin || len(l.VarFiles) == 0 {
		return false
	}
	info, err := os.Stat(file.path)
	return err == nil && slices.ContainsFunc(l.VarFiles, func(path string) bool {
		other, err := os.Stat(path)
		return err == nil && os.SameFile(info, other)
	})
}

// instantiate gives a module's variables their values, and works out its locals.
func (l *loader) instantiate(m *module, given map[string]givenValue, usedAt hcl.Range) *scope {
	s := &scope{values: l.functionsAt(m.folder), folder: m.folder}
	s = s.with("var", l.variableValues(m, given, usedAt))
	l.validateVariables(m, given, s, usedAt)
	values := make(map[string]cty.Value, len(m.locals))
	before := l.allSpent
	for _, local := range m.locals {
		values[local.name] = cty.DynamicVal
		if local.broken {
			continue
		}
		// Only what it reads: an object of every local for each of them would be quadratic.
		visible := make(map[string]cty.Value, len(local.reads))
		for _, name := range local.reads {
			visible[name] = values[name]
		}
		values[local.name] = l.evaluate(local.expression, s.with("local", cty.ObjectVal(visible)).values)
		if l.allSpent-before > 2*maxWork {
			l.exhaust(local.expression.Range(), "Value too large", "The locals of a pipeline may hold at most 256 MiB together. Make them smaller.")
		}
	}
	return s.with("local", cty.ObjectVal(values))
}

type local struct {
	name       string
	expression hcl.Expression
	reads      []string
	broken     bool
}

func (l *loader) declareLocals(m *module) {
	var locals []local
	var places []hcl.Range
	index := map[string]int{}
	for _, b := range m.blocks {
		if b.Type != "locals" {
			continue
		}
		for _, name := range keysOf(b.Body.Attributes) {
			attribute := b.Body.Attributes[name]
			if first, taken := index[name]; taken {
				l.errorf(attribute.NameRange, "Duplicate name", "There is already a local named %q, at %s. Rename one.", name, lineOf(places[first]))
				continue
			}
			index[name] = len(locals)
			locals, places = append(locals, local{name: name, expression: attribute.Expr}), append(places, attribute.NameRange)
		}
	}
	edges := make([][]int, len(locals))
	for i := range locals {
		for _, reference := range locals[i].expression.Variables() {
			if reference.RootName() != "local" {
				continue
			}
			name := memberOf(reference)
			if read, ok := index[name]; ok {
				edges[i], locals[i].reads = append(edges[i], read), append(locals[i].reads, name)
				continue
			}
			locals[i].broken = true
			if name == "" {
				l.errorf(reference.SourceRange(), "Unknown local", "A local reads another by its name. Write: local.NAME")
			} else {
				l.errorf(reference.SourceRange(), "Unknown local", "There is no local %q. %s", name, suggest(name, keysOf(index), "Declare it."))
			}
		}
	}
	order := sortGraph(edges, func(cycle []int) {
		for _, i := range cycle {
			locals[i].broken = true
		}
		l.errorf(places[cycle[0]], "Locals form a cycle", "%s. Make one of them not read the next.", chain(cycle, func(i int) string { return "local." + locals[i].name }))
	})
	for _, i := range order {
		m.locals = append(m.locals, locals[i])
	}
}

// sortGraph returns the nodes with each after those that it points to, and reports cycles that share no node.
func sortGraph(edges [][]int, report func(cycle []int)) []int {
	const unseen, done = 0, -1
	// state holds a node's position on the path, from 1, while it is on it.
	state := make([]int, len(edges))
	var order, path []int
	reported := 0
	var visit func(node int)
	visit = func(node int) {
		if position := state[node]; position > reported {
			report(path[position-1:])
			reported = len(path)
		}
		if state[node] != unseen {
			return
		}
		path = append(path, node)
		state[node] = len(path)
		for _, next := range edges[node] {
			visit(next)
		}
		path, state[node] = path[:len(path)-1], done
		reported = min(reported, len(path))
		order = append(order, node)
	}
	for node := range edges {
		visit(node)
	}
	return order
}

// chain words a cycle as "a -> b -> a", without the nodes that have no name.
func chain(cycle []int, name func(int) string) string {
	var names []string
	for _, node := range cycle {
		if text := name(node); text != "" {
			names = append(names, text)
		}
	}
	return strings.Join(append(names, names[0]), " -> ")
}
