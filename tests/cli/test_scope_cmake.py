"""Other projects that use gpuwhy through CMake."""

import os
import shutil

import pytest

from support.logs import Logs
from support.programs import BUILD, ROOT
from support.wine import MINGW, succeed

pytestmark = pytest.mark.unsanitized("these projects are built without sanitizers")

# Each prints the libgpuwhy that it loaded, if any.
PRINT_LIBRARY = """
    char line[4400];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps))
        if (strstr(line, "/libgpuwhy.so"))
            return fputs(strchr(line, '/'), stdout) < 0;
    return 0;
}
"""
C_PROGRAM = """#include <gpuwhy/scope.h>
int main(void)
{
    gpuwhy_options options = {"app", "x", 0, 0};
    gpuwhy_init(&options);
    GPUWHY_SCOPE ("work") {}
""" + PRINT_LIBRARY
GPUFL_PROGRAM = """#include <gpufl/gpufl.hpp>
static_assert(__cplusplus >= 201703L, "the target asks for C++17");
int main()
{
    gpufl::InitOptions options;
    options.appName = "app";
    options.logPath = "x";
    gpufl::init(options);
    GFL_SCOPE("work") {}
""" + PRINT_LIBRARY
PROGRAMS = {"C": ("app.c", C_PROGRAM, "gpuwhy::gpuwhy"), "CXX": ("app.cpp", GPUFL_PROGRAM, "gpufl::gpufl"),
            "CUDA": ("app.cu", GPUFL_PROGRAM, "gpufl::gpufl")}
SUBDIRECTORY = f'add_subdirectory("{ROOT}" gpuwhy EXCLUDE_FROM_ALL)'
LOGGED = ["init", "scope_begin work", "scope_end work", "shutdown"]


class Project:
    def __init__(self, folder, env):
        self.folder, self.build = folder, folder / "the build"
        self.env = env

    def configure(self, language, lines, *options, last_lines=""):
        """It asks for an older C++ than gpufl needs."""
        name, text, target = PROGRAMS[language]
        (self.folder / name).write_text(text)
        (self.folder / "CMakeLists.txt").write_text(
            f"cmake_minimum_required(VERSION 3.18)\nproject(app {language})\n"
            f"set(CMAKE_CXX_STANDARD 14)\nset(CMAKE_CUDA_STANDARD 14)\n{lines}\n"
            f"add_executable(app {name})\ntarget_link_libraries(app PRIVATE {target})\n{last_lines}\n")
        succeed("cmake", "-S", self.folder, "-B", self.build, *options)
        return self

    def make(self):
        succeed("cmake", "--build", self.build, "--parallel", os.cpu_count())
        return self

    def run(self, **env):
        """Checks its log, and gives the path of the library that wrote it."""
        logs = Logs(self.folder / "x")
        logs.path().unlink(missing_ok=True)
        library = succeed(self.build / "app", cwd=self.folder, env={**self.env, **env})
        assert logs.gist() == LOGGED
        return library.strip()


@pytest.fixture
def project(tmp_path, env):
    return Project(tmp_path, env)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The build under test, installed and then moved."""
    folder = tmp_path_factory.mktemp("installed")
    succeed("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def library_in(folder):
    [library] = folder.rglob("libgpuwhy.so.1")
    return str(library)


def test_the_program_is_installed(prefix):
    assert succeed(prefix / "bin/gpuwhy", "--version").startswith("gpuwhy ")


def test_nothing_is_installed_over_the_original_gpufl(prefix):
    assert [path.relative_to(prefix).as_posix() for path in prefix.rglob("gpufl")] == [
        "include/gpuwhy/compat/gpufl"]


@pytest.mark.parametrize("language, lines", [
    ("C", "find_package(gpuwhy 0.1 REQUIRED)"),
    ("CXX", "find_package(gpufl 0.1 REQUIRED)\nfind_package(gpuwhy REQUIRED)")], ids=["gpuwhy", "gpufl"])
def test_a_package_brings_its_library_and_its_writer(project, prefix, language, lines):
    project.configure(language, lines, f"-DCMAKE_PREFIX_PATH={prefix}").make()
    assert project.run() == library_in(prefix)
    assert project.run(GPUWHY_LIBRARY="") == ""


def test_a_later_version_is_not_found(project, prefix):
    with pytest.raises(AssertionError, match=r"gpuwhy-config.cmake, version: \d"):
        project.configure("C", "find_package(gpuwhy 99 REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}")


def test_the_path_of_the_library_can_be_left_out(project, prefix):
    project.configure("C", "find_package(gpuwhy REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}",
                      last_lines="set_target_properties(app PROPERTIES GPUWHY_NO_LIBRARY_PATH ON)").make()
    assert library_in(prefix).encode() not in (project.build / "app").read_bytes()
    assert project.run(LD_LIBRARY_PATH=os.path.dirname(library_in(prefix))) == library_in(prefix)


@pytest.mark.parametrize("language, compiler, folder", [
    ("C", "cc", "include"), ("CXX", "c++", "include/gpuwhy/compat")])
def test_one_installed_include_path_is_enough(project, prefix, language, compiler, folder):
    name, text, _ = PROGRAMS[language]
    (project.folder / name).write_text(text)
    project.build.mkdir()
    succeed(compiler, "-I", prefix / folder, project.folder / name, "-o", project.build / "app")
    assert project.run(GPUWHY_LIBRARY="") == ""


def test_a_subdirectory_looks_for_nothing_and_leaves_its_parent_alone(project):
    project.configure("C", SUBDIRECTORY.replace(" EXCLUDE_FROM_ALL", ""))
    cache = (project.build / "CMakeCache.txt").read_text()
    assert "CMAKE_BUILD_TYPE:STRING=\n" in cache
    assert [name for name in ("EVENT_", "JSON_C", "CURSES", "MSGFMT", "UPLOT") if name in cache] == []
    assert not (project.build / "compile_commands.json").exists()
    [flags] = project.build.glob("CMakeFiles/app.dir/flags.make")
    assert "C_FLAGS = \n" in flags.read_text() and "_GNU_SOURCE" not in flags.read_text()
    succeed("cmake", "--install", project.build, "--prefix", project.folder / "prefix")
    assert not (project.folder / "prefix").exists()


@pytest.mark.slow
@pytest.mark.parametrize("language", PROGRAMS)
def test_a_subdirectory_brings_its_library_and_its_writer(project, language):
    options = ["-DBUILD_SHARED_LIBS=ON"]
    if language == "CUDA":
        if not shutil.which("nvcc"):
            pytest.skip("needs nvcc")
        project.env["CUDA_VISIBLE_DEVICES"] = ""
        options.append(f"-DCMAKE_CUDA_COMPILER={shutil.which('nvcc')}")
    project.configure(language, SUBDIRECTORY, *options).make()
    assert project.run() == library_in(project.build)
    assert project.run(GPUWHY_LIBRARY="") == ""


@pytest.mark.slow
def test_the_client_alone_can_be_installed(project, tmp_path):
    succeed("cmake", "-S", ROOT, "-B", tmp_path / "client", "-DGPUWHY_CLIENT_ONLY=ON")
    succeed("cmake", "--build", tmp_path / "client", "--parallel", os.cpu_count())
    succeed("cmake", "--install", tmp_path / "client", "--prefix", tmp_path / "prefix")
    shutil.rmtree(tmp_path / "client")
    assert not (tmp_path / "prefix/bin").exists()
    project.configure("C", "find_package(gpuwhy REQUIRED)", f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix").make()
    assert project.run() == library_in(tmp_path / "prefix")


@pytest.mark.slow
@pytest.mark.parametrize("language", ["C", "CXX"])
def test_a_subdirectory_builds_for_windows(project, wine, language):
    project.configure(language, f"add_compile_options(-Wall -Wextra -Wpedantic -Werror)\n{SUBDIRECTORY}",
                      "-DCMAKE_SYSTEM_NAME=Windows", f"-DCMAKE_C_COMPILER={MINGW['c']}",
                      f"-DCMAKE_CXX_COMPILER={MINGW['c++']}", "-DCMAKE_EXE_LINKER_FLAGS=-static").make()
    wine.run(project.folder, project.build / "app.exe")
    assert Logs(project.folder / "x").gist() == LOGGED
