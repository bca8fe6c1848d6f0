package hcl

import (
	"path/filepath"
	"testing"

	"orchestrator/pipelines"
)

func TestMatrixNamesJobsByKeysInAlphabeticalOrder(t *testing.T) {
	plan := planOf(t, `
job "j" {
  matrix  = { size = [{ name = "small", n = 1 }, { name = "big", n = 9 }], arch = ["x86_64", "s390x", "ppc64le"] }
  exclude = [{ arch = "s390x", size = "big" }, { arch = ["amd64"] }]
  env     = { N = matrix.size.n }
}`)
	same(t, jobNames(plan), []string{"j-s390x-small", "j-ppc64le-small", "j-ppc64le-big"})
	same(t, plan.Jobs[2].Env, map[string]string{"N": "9"})
	same(t, plan.Jobs[2].Matrix, map[string]string{"arch": "ppc64le", "size": "big"})
}

func TestNeedsTakeALabelOrAFullName(t *testing.T) {
	plan := planOf(t, `
job "last" { needs = ["test-2", "build", "test"] }
job "build" { matrix = { n = [1, 2] } }
job "test" {
  matrix = { n = [1, 2] }
  needs  = "build-${matrix.n}"
}`)
	same(t, each(plan.Jobs, func(job pipelines.Job) []string { return job.Needs }),
		[][]string{{"build-1", "build-2", "test-1", "test-2"}, nil, nil, {"build-1"}, {"build-2"}})
}

func TestJobsThatNeedOneLabelShareItsNames(t *testing.T) {
	plan := planOf(t, `
job "a" { matrix = { n = range(3) } }
job "b" {
  matrix = { n = range(2) }
  needs  = "a"
}`)
	if &plan.Jobs[3].Needs[0] != &plan.Jobs[4].Needs[0] {
		t.Error("each job has its own copy, so memory grows with the product of the matrices")
	}
}

func TestDynamicBlocksNestAndKeepTheirPlace(t *testing.T) {
	job := planOf(t, `
job "j" {
  upgrade "first" { run = "true" }
  dynamic "upgrade" {
    for_each = { b = [1, 2], a = [3] }
    iterator = hop
    labels   = ["to-${hop.key}"]
    content {
      run = "true"
      until {
        dynamic "tcp" {
          for_each = hop.value
          labels   = ["port-${tcp.value}"]
          content { address = "${hop.key}:${tcp.value}" }
        }
      }
    }
  }
  dynamic "suite" {
    for_each = null
    labels   = ["none"]
    content { run = "true" }
  }
  upgrade "last" { run = "true" }
}`).Jobs[0]
	same(t, each(job.Steps, func(step pipelines.Step) string { return step.Name }), []string{"first", "to-a", "to-b", "last"})
	same(t, each(job.Checks(), func(check pipelines.Check) string { return check.Name + " " + check.TCP.Address }), []string{"port-3 a:3", "port-1 b:1", "port-2 b:2"})
}

func TestNestedTemplatesKeepTheirReferences(t *testing.T) {
	plan := planOf(t, `
job "j" {
  env = { WHO = "job" }
  upgrade "up" { run = "true" }
  use "a" {
    source = "parts/outer.hcl"
    vars   = { to = 2, unset = null }
  }
  suite "mine" {
    when  = "after:a.b.up"
    needs = "a.b.first"
    run   = "true"
  }
  use "std" { source = "std/greet" }
}
-- parts/outer.hcl --
variable "to" { type = string }
variable "unset" { default = "kept" }
locals { next = "${var.to}-${var.unset}" }
env        = { WHO = "template", MORE = "yes" }
mask_files = ["password"]
use "b" {
  source = "deep/inner.hcl"
  vars   = { to = local.next }
}
suite "outer" {
  when = ["after:b.up", "after:up"]
  run  = "true"
}
-- parts/deep/inner.hcl --
variable "to" {}
ready {
  command "up" { run = "true" }
}
upgrade "up" {
  script = "up.sh"
  env    = { TO = var.to }
}
suite "first" {
  when = "after:up"
  run  = "true"
}
suite "second" {
  when  = "after:up"
  needs = "first"
  run   = "true"
}
-- parts/deep/up.sh --
true
`)
	job := plan.Jobs[0]
	same(t, each(job.Steps, func(step pipelines.Step) string { return step.Name }), []string{"up", "a.b.up", "a.b.first", "a.b.second", "a.outer", "mine", "std.hello"})
	same(t, job.Env, map[string]string{"WHO": "job", "MORE": "yes"})
	same(t, job.MaskFiles, []string{"password"})
	same(t, job.Ready.Checks[0].Name, "a.b.up")
	same(t, stepNamed(t, job, "a.b.up").Script.Path, "parts/deep/up.sh")
	same(t, stepNamed(t, job, "a.b.up").Env["TO"], "2-kept")
	same(t, stepNamed(t, job, "a.b.second").Needs, []string{"a.b.first"})
	same(t, stepNamed(t, job, "a.b.second").When, []string{"after:a.b.up"})
	same(t, stepNamed(t, job, "a.outer").When, []string{"after:a.b.up", "after:up"})
	builtin := *stepNamed(t, job, "std.hello").Script
	same(t, builtin, pipelines.File{Path: "std/greet/hello.sh", Builtin: true, Digest: builtin.Digest})
	content, _ := contentOf(t, plan, builtin)
	same(t, content, "echo hello\n")
}

func TestEachJobGetsItsOwnTemplateValues(t *testing.T) {
	plan := planOf(t, `
job "j" {
  matrix = { a = ["x", "y"], b = [1, 2] }
  use "u" {
    source = "t/t.hcl"
    vars   = { word = matrix.a }
  }
}
-- t/t.hcl --
variable "word" {}
suite "s" { run = "echo ${var.word}" }
`)
	same(t, each(plan.Jobs, func(job pipelines.Job) string { return job.Steps[0].Run }), []string{"echo x", "echo x", "echo y", "echo y"})
}

func TestSkipsGiveTheirReasons(t *testing.T) {
	job := planOf(t, `
job "j" {
  cluster {
    capabilities = { reboot = false, fips = true }
    nodes "spare" { count = 0 }
  }
  dynamic "suite" {
    for_each = {
      a = { requires = "load_balancer" }
      b = { needs = "a" }
      c = { needs = "b" }
      d = { requires = "fips" }
      e = { requires = "reboot" }
      f = { enabled = false }
      g = { needs = "f" }
      h = { when = "after:off" }
      i = { when = ["during", "before"] }
      k = { on = "spare" }
    }
    labels = [suite.key]
    content {
      run      = "true"
      requires = try(suite.value.requires, null)
      needs    = try(suite.value.needs, null)
      enabled  = try(suite.value.enabled, null)
      when     = try(suite.value.when, null)
      on       = try(suite.value.on, null)
    }
  }
  upgrade "off" {
    enabled = false
    script  = "missing.sh"
  }
}`).Jobs[0]
	same(t, each(job.Steps, func(step pipelines.Step) string { return step.Name + ": " + step.Skip }), []string{
		"a: provider local has no load_balancer",
		"b: needs suite a, which is skipped: provider local has no load_balancer",
		"c: needs suite b, which is skipped: provider local has no load_balancer",
		"d: ",
		"e: provider local has no reboot",
		"g: needs suite f, which is not enabled",
		"h: upgrade off is not enabled",
		"i: ",
		"k: node group spare has no nodes",
	})
	same(t, stepNamed(t, job, "i").When, []string{"before"})
}

func TestLoneTemplateSkipsNothing(t *testing.T) {
	options := testOptions()
	options.Vars = []string{"kind=pods"}
	plan, diagnostics := LoadTemplate(filepath.Join(checkout(t, `
variable "kind" {}
install "unused" {
  on      = "elsewhere"
  secrets = { A = "undeclared" }
  run     = "true"
}
ready {
  kubernetes "all" {
    resource = var.kind
    requires = "load_balancer"
  }
}`), "main.hcl"), options)
	if plan == nil {
		t.Fatal(diagnostics)
	}
	check := plan.Jobs[0].Ready.Checks[0]
	same(t, []string{check.Name, check.Kubernetes.Resource, check.Skip}, []string{"all", "pods", ""})
}

func TestVariablesComeFromEverySourceInOrder(t *testing.T) {
	dir := checkout(t, `
variable "a" { default = "default" }
variable "b" { default = "default" }
variable "c" { default = "default" }
variable "d" { default = "default" }
variable "version" { default = "4.9" }
variable "count" { default = 1 }
variable "on" { type = bool }
variable "list" { type = list(string) }
variable "map" { type = object({ x = number, y = optional(number, 5) }) }
variable "json" {}
locals {
  all   = jsonencode(concat(local.first, [var.version, var.count, var.on, var.list, var.map, var.json]))
  first = [var.a, var.b, var.c, var.d]
}
job "j" { env = { ALL = local.all } }
-- one.hcl --
c       = "file"
d       = "file"
version = 4.10
-- two.vars --
{"json": "${text}"}
`)
	options := testOptions()
	options.Environ = []string{"ORCHESTRATOR_VAR_b=env", "ORCHESTRATOR_VAR_c=env", "ORCHESTRATOR_VAR_other=ignored", "ORCHESTRATOR_VAR_count=overridden"}
	options.VarFiles = []string{filepath.Join(dir, "one.hcl"), filepath.Join(dir, "two.vars")}
	options.Vars = []string{"d=flag=1", "count=3", "on=true", "list=x, y", "map={x=1}"}
	same(t, mustLoad(t, dir, options).Jobs[0].Env["ALL"], `["default","env","file","flag=1","4.10",3,true,["x","y"],{"x":1,"y":5},"${text}"]`)
}

func TestFunctions(t *testing.T) {
	for expression, want := range map[string]string{
		`[range(3), range(3, 1), range(0, 5, 2), range(0), length(range(2000))]`:                                    `[[0,1,2],[3,2],[0,2,4],[],2000]`,
		`[length("né"), length({ a = 1 }), sum([1, 2]), index(["a", "b"], "b")]`:                                    `[2,1,3,1]`,
		`[alltrue([]), alltrue([true, false]), anytrue([]), anytrue([false, true])]`:                                `[true,false,false,true]`,
		`[base64decode(base64encode("x")), shell_quote("a'b"), regex_quote("4.1")]`:                                 `["x","'a'\\''b'","4\\.1"]`,
		`[file("d/a.txt"), fileexists("d/b"), fileexists("d/a.txt")]`:                                               `["${x}\n",false,true]`,
		`[templatefile("d/a.txt", { x = 1 }), fileset("d", "*.txt")]`:                                               `["1\n",["a.txt"]]`,
		`[coalesce(null, "a"), format("%03d", 7), try(file("none"), "no"), 7 % 4]`:                                  `["a","007","no",3]`,
		`[distinct([2, 1, 2]), distinct([]), toset(["b", "a"]), tolist([1, "a"]), tolist(null), join("-", [1, 2])]`: `[[2,1],[],["a","b"],["1","a"],null,"1-2"]`,
		`[for o in [{ a = 1 }][*].a : "%{if o > 0}${o}%{endif}"]`:                                                   `["1"]`,
	} {
		plan := planOf(t, "job \"j\" {\n env = { V = jsonencode("+expression+") }\n}\n-- d/a.txt --\n${x}\r\n")
		same(t, plan.Jobs[0].Env["V"], want)
	}
}
