package cli

// printManifests writes objects as kubectl reads them: as YAML documents, or with -o as a List.
func (a *app) printManifests(objects []any) error {
	if a.printsData() {
		a.screen.Data(map[string]any{"apiVersion": "v1", "kind": "List", "items": objects})
		return nil
	}
	for _, object := range objects {
		a.screen.YAMLDocument(object)
	}
	return withCode(exitUnfinished, a.screen.Err())
}
