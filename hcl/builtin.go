package hcl

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// The functions here are those that users know from other HCL tools, and that the library lacks.

func newFunction(result cty.Type, call func([]cty.Value) (cty.Value, error), parameters ...cty.Type) function.Function {
	spec := &function.Spec{
		Type: function.StaticReturnType(result),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if slices.ContainsFunc(args, func(arg cty.Value) bool { return !arg.IsWhollyKnown() }) {
				return cty.UnknownVal(result), nil
			}
			return call(args)
		},
	}
	for i, kind := range parameters {
		spec.Params = append(spec.Params, function.Parameter{Name: []string{"first", "second"}[i], Type: kind})
	}
	return function.New(spec)
}

var textFunctions = map[string]func(string) (string, error){
	"base64encode": func(text string) (string, error) { return base64.StdEncoding.EncodeToString([]byte(text)), nil },
	"base64decode": func(text string) (string, error) {
		decoded, err := base64.StdEncoding.DecodeString(text)
		if err == nil && !utf8.Valid(decoded) {
			err = errors.New("the result is not UTF-8 text")
		}
		return string(decoded), err
	},
	"basename":    func(text string) (string, error) { return path.Base(text), nil },
	"dirname":     func(text string) (string, error) { return path.Dir(text), nil },
	"regex_quote": func(text string) (string, error) { return regexp.QuoteMeta(text), nil },
	"sha256":      func(text string) (string, error) { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))), nil },
	"shell_quote": func(text string) (string, error) { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'", nil },
	"urlencode":   func(text string) (string, error) { return url.QueryEscape(text), nil },
}

func textFunction(change func(string) (string, error)) function.Function {
	return newFunction(cty.String, func(args []cty.Value) (cty.Value, error) {
		text, err := change(args[0].AsString())
		return cty.StringVal(text), err
	}, cty.String)
}

func textTest(test func(text, part string) bool) function.Function {
	return newFunction(cty.Bool, func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
	}, cty.String, cty.String)
}

// quantifier is alltrue or anytrue: the answer for an empty list, until an element differs from it.
func quantifier(empty bool) function.Function {
	return newFunction(cty.Bool, func(args []cty.Value) (cty.Value, error) {
		differs := slices.ContainsFunc(elements(args[0]), func(element cty.Value) bool { return element.RawEquals(cty.True) != empty })
		return cty.BoolVal(empty != differs), nil
	}, cty.List(cty.Bool))
}

var sumFunc = newFunction(cty.Number, func(args []cty.Value) (cty.Value, error) {
	sum := cty.Zero
	for _, element := range elements(args[0]) {
		sum = sum.Add(element)
	}
	return sum, nil
}, cty.List(cty.Number))

// conversion is a function that only returns its argument, which the call has converted.
func conversion(kind cty.Type) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "value", Type: kind, AllowNull: true}},
		Type:   func(args []cty.Value) (cty.Type, error) { return args[0].Type(), nil },
		Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return args[0], nil },
	})
}

// distinctFunc takes linear time, which the library's does not.
var distinctFunc = newFunction(cty.DynamicPseudoType, func(args []cty.Value) (cty.Value, error) {
	seen := cty.NewValueSet(args[0].Type().ElementType())
	kept := slices.DeleteFunc(elements(args[0]), func(element cty.Value) bool {
		defer seen.Add(element)
		return seen.Has(element)
	})
	if len(kept) == 0 {
		return args[0], nil
	}
	return cty.ListVal(kept), nil
}, cty.List(cty.DynamicPseudoType))

var indexFunc = newFunction(cty.Number, func(args []cty.Value) (cty.Value, error) {
	index := slices.IndexFunc(elements(args[0]), func(element cty.Value) bool { return element.Equals(args[1]).True() })
	if index < 0 || !isList(args[0]) {
		return cty.NilVal, errors.New("the list does not hold that value")
	}
	return cty.NumberIntVal(int64(index)), nil
}, cty.DynamicPseudoType, cty.DynamicPseudoType)

var lengthFunc = newFunction(cty.Number, func(args []cty.Value) (cty.Value, error) {
	switch value := args[0]; {
	case value.Type() == cty.String:
		return stdlib.Strlen(value)
	case value.CanIterateElements():
		return cty.NumberIntVal(int64(value.LengthInt())), nil
	}
	return cty.NilVal, errors.New("only a string, a list or a map has a length")
}, cty.DynamicPseudoType)

// maxRange is above maxJobs. The library's range stops at 1,024 numbers.
const maxRange = 100_000

var rangeFunc = function.New(&function.Spec{
	VarParam: &function.Parameter{Name: "bounds", Type: cty.Number},
	Type:     function.StaticReturnType(cty.List(cty.Number)),
	Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		if len(args) == 1 {
			args = []cty.Value{cty.Zero, args[0]}
		}
		if len(args) == 2 {
			args = []cty.Value{args[0], args[1], cty.NumberIntVal(int64(args[1].AsBigFloat().Cmp(args[0].AsBigFloat()) | 1))}
		}
		if len(args) != 3 || args[2].AsBigFloat().Sign() == 0 {
			return cty.NilVal, errors.New("write range(end), range(start, end) or range(start, end, step), with a step that is not 0")
		}
		var numbers []cty.Value
		end, direction := args[1].AsBigFloat(), args[2].AsBigFloat().Sign()
		for next := args[0]; end.Cmp(next.AsBigFloat()) == direction; next = next.Add(args[2]) {
			if numbers = append(numbers, next); len(numbers) > maxRange {
				return cty.NilVal, errors.New("a range may hold at most 100,000 numbers, and a pipeline 50,000 jobs")
			}
		}
		if len(numbers) == 0 {
			return cty.ListValEmpty(cty.Number), nil
		}
		return cty.ListVal(numbers), nil
	},
})
