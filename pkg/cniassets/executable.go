package cniassets

import (
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/netlayer/netlayer/pkg/cniassets/internal/unpack"
)

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// checkExecutable says why a device of the architecture could not run the file.
// Its errors are worded to follow the file's name.
func checkExecutable(binary File, arch string, allowDynamic bool) error {
	raw, err := os.Open(binary.Path)
	if err != nil {
		return err
	}
	defer raw.Close()
	if !unpack.HasMagic(raw, 0, elf.ELFMAG) {
		return notELF(raw, binary.Size)
	}
	file, err := elf.NewFile(raw)
	if err != nil || slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool {
		return p.Filesz > 0 && p.Off+p.Filesz > uint64(binary.Size)
	}) {
		return errors.New("is cut short or damaged; fetch it again")
	}
	if file.Machine != machines[arch] || file.Class != elf.ELFCLASS64 || file.Data != elf.ELFDATA2LSB {
		return fmt.Errorf("is built for %s, not for %s; name one for each architecture, with {arch} in a path, "+
			"or keep to one with --arch", machineName(file), arch)
	}
	if file.OSABI != elf.ELFOSABI_NONE && file.OSABI != elf.ELFOSABI_LINUX || otherGOOS(raw) {
		return errors.New("is not built for Linux; build it with GOOS=linux")
	}
	libraries, _ := file.ImportedLibraries()
	interpreted := slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if !hasEntryPoint(file) || len(libraries) > 0 && !interpreted {
		return errors.New("is a library or an object file, not a program; name the plugin's executable")
	}
	if interpreted && !allowDynamic {
		return fmt.Errorf("is dynamically linked %q, and would not start on a base without those libraries; "+
			"build it with CGO_ENABLED=0, or set allow_dynamic = true if the base has them", libraries)
	}
	return nil
}

func notELF(raw *os.File, size int64) error {
	switch {
	case size == 0:
		return errors.New("is empty; name the plugin's Linux executable")
	case unpack.HasMagic(raw, 0, "#!"):
		return errors.New(
			"is a script, whose interpreter the base may lack; name a Linux executable, or put the script in the base")
	case unpack.HasMagic(raw, 0, "version https://git-lfs"):
		return errors.New("is a Git LFS pointer; run git lfs pull")
	}
	return errors.New(
		"is not a Linux executable; name the plugin's binary, or a tar, tar.gz, tar.zst or zip archive that holds it")
}

func machineName(file *elf.File) string {
	for arch, machine := range machines {
		if file.Machine == machine && file.Class == elf.ELFCLASS64 && file.Data == elf.ELFDATA2LSB {
			return arch
		}
	}
	return strings.ToLower(strings.TrimPrefix(file.Machine.String(), "EM_"))
}

// otherGOOS catches the systems whose executables have the same header as Linux's.
func otherGOOS(raw *os.File) bool {
	info, err := buildinfo.Read(raw)
	if err != nil {
		return false
	}
	return slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "GOOS" && s.Value != "linux"
	})
}

func hasEntryPoint(file *elf.File) bool {
	return (file.Type == elf.ET_EXEC || file.Type == elf.ET_DYN) && file.Entry != 0 &&
		slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool {
			return p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && p.Vaddr <= file.Entry &&
				file.Entry < p.Vaddr+p.Filesz
		})
}
