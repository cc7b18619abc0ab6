package kube

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

type kubeconfig struct {
	CurrentContext string  `yaml:"current-context,omitempty"`
	Contexts       []entry `yaml:"contexts,omitempty"`
	Clusters       []entry `yaml:"clusters,omitempty"`
	Users          []entry `yaml:"users,omitempty"`
}

// entry is a named context, cluster or user.
type entry struct {
	Name    string `yaml:"name,omitempty"`
	Context struct {
		Cluster   string `yaml:"cluster,omitempty"`
		User      string `yaml:"user,omitempty"`
		Namespace string `yaml:"namespace,omitempty"`
	} `yaml:"context,omitempty"`
	Cluster struct {
		Server     string `yaml:"server,omitempty"`
		ServerName string `yaml:"tls-server-name,omitempty"`
		Insecure   bool   `yaml:"insecure-skip-tls-verify,omitempty"`
		CAFile     string `yaml:"certificate-authority,omitempty"`
		CAData     string `yaml:"certificate-authority-data,omitempty"`
	} `yaml:"cluster,omitempty"`
	User struct {
		CertFile  string `yaml:"client-certificate,omitempty"`
		CertData  string `yaml:"client-certificate-data,omitempty"`
		KeyFile   string `yaml:"client-key,omitempty"`
		KeyData   string `yaml:"client-key-data,omitempty"`
		Token     string `yaml:"token,omitempty"`
		TokenFile string `yaml:"tokenFile,omitempty"`
		As        string `yaml:"as,omitempty"`
	} `yaml:"user,omitempty"`
}

// credentials is a kubeconfig's current context with every file read.
// It is comparable, which is how a rotation is noticed.
type credentials struct {
	server, serverName   string
	insecure             bool
	ca, cert, key, token string
}

// credentialReader reads every file each time, but parses the kubeconfig only if its text has changed.
type credentialReader struct {
	text   []byte
	config kubeconfig
}

func (r *credentialReader) read(path string) (credentials, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return credentials{}, err
	}
	if !bytes.Equal(text, r.text) {
		var config kubeconfig
		if err := yaml.Unmarshal(text, &config); err != nil {
			return credentials{}, fmt.Errorf("read %s: %w", path, err)
		}
		r.text, r.config = text, config
	}
	found, err := r.config.resolve(filepath.Dir(path))
	if err != nil {
		return credentials{}, fmt.Errorf("read %s: %w", path, err)
	}
	return found, nil
}

func (k kubeconfig) resolve(dir string) (credentials, error) {
	current := named(k.Contexts, k.CurrentContext).Context
	cluster, user := named(k.Clusters, current.Cluster).Cluster, named(k.Users, current.User).User
	if cluster.Server == "" {
		return credentials{}, fmt.Errorf("the current context, %q, names no server", k.CurrentContext)
	}
	ca, caErr := load(dir, cluster.CAData, cluster.CAFile)
	cert, certErr := load(dir, user.CertData, user.CertFile)
	// The kubelet keeps both in one file, which a rotation could swap between two reads.
	key, keyErr := cert, error(nil)
	if user.KeyData != "" || user.CertData != "" || user.KeyFile != user.CertFile {
		key, keyErr = load(dir, user.KeyData, user.KeyFile)
	}
	token, tokenErr := load(dir, "", user.TokenFile)
	if err := cmp.Or(caErr, certErr, keyErr, tokenErr); err != nil {
		return credentials{}, err
	}
	token = cmp.Or(strings.TrimSpace(token), user.Token)
	if cert == "" && token == "" {
		return credentials{}, fmt.Errorf("user %q has neither a client certificate nor a token", current.User)
	}
	return credentials{
		server: strings.TrimSuffix(cluster.Server, "/"), serverName: cluster.ServerName, insecure: cluster.Insecure,
		ca: ca, cert: cert, key: key, token: token,
	}, nil
}

// Export returns a kubeconfig with which another program acts as the client does now, in a namespace.
// It names no file, so it holds the private key.
func (c *Client) Export(namespace string) ([]byte, error) {
	creds, err := new(credentialReader).read(c.Kubeconfig)
	if err != nil {
		return nil, err
	}
	embed := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	const name = FieldManager
	context, cluster, user := entry{Name: name}, entry{Name: name}, entry{Name: name}
	context.Context.Cluster, context.Context.User, context.Context.Namespace = name, name, namespace
	cluster.Cluster.Server, cluster.Cluster.ServerName = creds.server, creds.serverName
	cluster.Cluster.Insecure, cluster.Cluster.CAData = creds.insecure, embed(creds.ca)
	user.User.CertData, user.User.KeyData = embed(creds.cert), embed(creds.key)
	user.User.Token, user.User.As = creds.token, c.As
	return yaml.Marshal(kubeconfig{name, []entry{context}, []entry{cluster}, []entry{user}})
}

func named(entries []entry, name string) entry {
	for _, e := range entries {
		if e.Name == name {
			return e
		}
	}
	return entry{}
}

// load returns a value that a kubeconfig embeds or keeps in a file beside it.
func load(dir, embedded, file string) (string, error) {
	if embedded != "" || file == "" {
		data, err := base64.StdEncoding.DecodeString(embedded)
		return string(data), err
	}
	if !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	data, err := os.ReadFile(file)
	return string(data), err
}

func (c credentials) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{ServerName: c.serverName, InsecureSkipVerify: c.insecure, MinVersion: tls.VersionTLS12}
	if c.ca != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(c.ca)) {
			return nil, errors.New("the certificate authority holds no certificate")
		}
	}
	if c.cert != "" {
		pair, err := tls.X509KeyPair([]byte(c.cert), []byte(c.key))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
