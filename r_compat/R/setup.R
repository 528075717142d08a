# Finding and installing the Python package.

environment_name <- "r-pysurvtree"

# This runs when the R package is installed, in its own folder. In a clone, the Python package is one level up.
clone <- if (file.exists("../pysurvtree/r_package/bridge.py")) normalizePath("..", "/")

has_clone <- function() !is.null(clone) && file.exists(file.path(clone, "pyproject.toml"))

install_engine <- function(source = NULL) {
  if (is.null(source) && !has_clone()) {
    stop("Name the folder of a clone of pysurvtree, or its git address: ", install_command(), call. = FALSE)
  }
  if (is.null(source)) source <- clone
  if (!reticulate::virtualenv_exists(environment_name)) {
    python <- reticulate::virtualenv_starter(">=3.11")
    if (is.null(python)) stop("pysurvtree needs Python 3.11 or later. Run reticulate::install_python(\"3.12\") first.", call. = FALSE)
    reticulate::virtualenv_create(environment_name, python, packages = FALSE)
  }
  reticulate::virtualenv_install(environment_name, if (file.exists(source)) normalizePath(source) else source, pip_options = "--quiet")
  in_use <- reticulate::py_available() || nzchar(Sys.getenv("RETICULATE_PYTHON"))
  message("The engine is installed.", if (in_use) " This session has chosen its Python, so restart R without RETICULATE_PYTHON.")
  invisible(reticulate::virtualenv_python(environment_name))
}

install_command <- function() {
  if (has_clone()) "pysurvtree::install_engine()" else "pysurvtree::install_engine(\"path/to/the/clone\")"
}

refuse_without_engine <- function(python, ...) {
  stop("No Python with pysurvtree was found", if (length(python)) paste0(" (tried ", python, ")"), ". To install it, run\n  ",
       install_command(), "\nor set RETICULATE_PYTHON to a Python that has it.", ..., call. = FALSE)
}

# A session cannot change its Python, so none is started unless it has the package.
choose_python <- function() {
  if (!nzchar(Sys.getenv("RETICULATE_USE_MANAGED_VENV"))) {
    # reticulate would otherwise download a Python that lacks the package.
    Sys.setenv(RETICULATE_USE_MANAGED_VENV = "no")
    on.exit(Sys.unsetenv("RETICULATE_USE_MANAGED_VENV"))
  }
  command <- Sys.which("pysurvtree")
  beside <- if (nzchar(command)) file.path(dirname(normalizePath(command)), c("python", "python.exe", "../python.exe"))
  own <- if (reticulate::virtualenv_exists(environment_name)) reticulate::virtualenv_python(environment_name)
  for (python in utils::head(Filter(file.exists, c(own, beside)), 1)) reticulate::use_python(python, required = FALSE)
  found <- suppressWarnings(reticulate::py_discover_config(required_module = "pysurvtree"))
  if (is.null(found$required_module_path)) refuse_without_engine(found$python)
  reticulate::use_python(found$python, required = TRUE)
}

engine <- function() {
  if (!reticulate::py_available()) choose_python()
  tryCatch(reticulate::import("pysurvtree.r_package.bridge"), error = function(error) {
    refuse_without_engine(reticulate::py_config()$python, "\nPython said: ", conditionMessage(error))
  })
}
