// Package redact takes secret values out of the messages of Kustomize, Helm and
// their parsers, which quote their input freely.
package redact

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	mask = "***"
	// minSecret keeps values such as "1" from masking line numbers.
	minSecret  = 4
	maxMessage = 2000
)

// quotations match where the libraries quote input that may never have parsed,
// so that it cannot be known as a secret. The first group is kept.
var quotations = regexp.MustCompile(strings.Join([]string{
	`(unknown anchor )'[^']*'`,
	"(cannot (?:unmarshal|decode) !!\\w+ )`[^`]*`",
	`((?:invalid|unsupported) map key).*`,
	`(map\[string\]interface ?\{\})\{.*`,
	`(map)\[[^\]]*:.*`,
	`(cannot parse template |tpl function execution for |\[patch: )"(?:[^"\\]|\\.)*"`,
	"(?s:(with config: )`.*\n`)",
	`(?s:(node contents:|Too many possible referral targets).*)`,
}, "|"))

// Message returns message on one line, bounded, and without the secrets: as they
// are, quoted, in base64, or line by line.
func Message(message string, secrets []string) string {
	var forms []string
	for _, secret := range secrets {
		forms = append(forms, secret, base64.StdEncoding.EncodeToString([]byte(secret)))
		for line := range strings.Lines(secret) {
			line = strings.TrimSpace(line)
			forms = append(forms, line, escape(line), escape(escape(line)))
		}
	}
	// Longest first, or a secret inside another would leave the rest of that one.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	message = quotations.ReplaceAllString(message, "$1$2$3$4$5$6$7$8"+mask)
	for _, form := range forms {
		if len(form) >= minSecret && strings.Trim(form, "=") != "" {
			message = strings.ReplaceAll(message, form, mask)
		}
	}
	message = strings.Join(strings.Fields(message), " ")
	if len(message) > maxMessage {
		// Wrapped errors have their place first and their cause last.
		message = strings.ToValidUTF8(message[:maxMessage/2]+" … "+message[len(message)-maxMessage/2:], "")
	}
	return message
}

func escape(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
