package rewrite

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"os"
	"path"
	"slices"
	"strconv"
)

// A File is a parsed source file and the edits to be made to it.
type File struct {
	path         string
	source       []byte
	syntax       *ast.File
	packageNames map[string]bool
	edits        []edit
}

// An edit replaces the bytes from start to end.
type edit struct {
	start, end int
	text       string
}

func parseFile(path string, packageNames map[string]bool) (*File, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	syntax, err := parser.ParseFile(token.NewFileSet(), path, source, parser.ParseComments|parser.SkipObjectResolution)
	return &File{path: path, source: source, syntax: syntax, packageNames: packageNames}, err
}

// declareNames notes the package-level names of f, with which no file's import may clash.
func (f *File) declareNames() {
	ast.Inspect(f.syntax, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv == nil {
				f.packageNames[node.Name.Name] = true
			}
		case *ast.TypeSpec:
			f.packageNames[node.Name.Name] = true
		case *ast.ValueSpec:
			for _, name := range node.Names {
				f.packageNames[name.Name] = true
			}
		default:
			return true
		}
		return false
	})
}

func (f *File) offset(pos token.Pos) int { return int(pos - f.syntax.FileStart) }

func (f *File) insert(offset int, text string) { f.edits = append(f.edits, edit{offset, offset, text}) }

func (f *File) replace(node ast.Node, text string) {
	f.edits = append(f.edits, edit{f.offset(node.Pos()), f.offset(node.End()), text})
}

// newline returns the ending of the file's first line.
func (f *File) newline() string {
	if bytes.HasSuffix(f.source[:f.nextLine(0)], []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

func (f *File) lineStart(offset int) int { return bytes.LastIndexByte(f.source[:offset], '\n') + 1 }

func (f *File) nextLine(offset int) int {
	if length := bytes.IndexByte(f.source[offset:], '\n'); length >= 0 {
		return offset + length + 1
	}
	return len(f.source)
}

func (f *File) isBlank(start, end int) bool { return len(bytes.TrimSpace(f.source[start:end])) == 0 }

// extentOf returns the bytes to delete with a node: its line if it stands alone, or else itself and its semicolon.
func (f *File) extentOf(node ast.Node) (start, end int) {
	start, end = f.offset(node.Pos()), f.offset(node.End())
	if f.isBlank(f.lineStart(start), start) && f.isBlank(end, f.nextLine(end)) {
		return f.lineStart(start), f.nextLine(end)
	}
	if bytes.HasPrefix(f.source[end:], []byte(";")) {
		end++
		if f.source[start-1] == ' ' {
			start--
		}
	}
	return start, end
}

// importOf returns the import of a path, or nil, and the name under which the file knows it.
func (f *File) importOf(importPath string) (*ast.ImportSpec, string) {
	for _, spec := range f.syntax.Imports {
		if pathOf(spec) == importPath && nameOf(spec) != "_" {
			return spec, nameOf(spec)
		}
	}
	return nil, ""
}

func pathOf(spec *ast.ImportSpec) string {
	importPath, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
	return importPath
}

func nameOf(spec *ast.ImportSpec) string {
	if spec.Name != nil {
		return spec.Name.Name
	}
	return path.Base(pathOf(spec))
}

// isMember reports whether expr is the member of the package that the file knows as pkg.
func isMember(expr ast.Expr, pkg, member string) bool {
	if selector, ok := expr.(*ast.SelectorExpr); ok {
		return isName(selector.X, pkg) && selector.Sel.Name == member
	}
	return pkg == "." && isName(expr, member)
}

func isName(node ast.Node, name string) bool {
	ident, ok := node.(*ast.Ident)
	return ok && ident.Name == name
}

// mentions counts the uses and declarations of a name, leaving out the fields and methods selected by it.
func mentions(root ast.Node, name string) int {
	count := 0
	for node := range ast.Preorder(root) {
		if isName(node, name) {
			count++
		} else if selector, ok := node.(*ast.SelectorExpr); ok && selector.Sel.Name == name {
			count--
		}
	}
	return count
}

// edited returns the file's new text. A file that was formatted stays so; any other keeps its own style.
func (f *File) edited() ([]byte, error) {
	slices.SortStableFunc(f.edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var text []byte
	done := 0
	for _, edit := range f.edits {
		text = append(append(text, f.source[done:edit.start]...), edit.text...)
		done = edit.end
	}
	text = append(text, f.source[done:]...)
	formatted, err := format.Source(text)
	if err != nil {
		return nil, fmt.Errorf("%s would not parse after the change: %w", f.path, err)
	}
	if before, err := format.Source(f.source); err == nil && bytes.Equal(before, f.source) {
		return formatted, nil
	}
	return text, nil
}
