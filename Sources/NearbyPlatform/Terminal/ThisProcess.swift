import CNearbyLinux
import Glibc

/// The current process's arguments, environment and limits, and the calls that configure it at start-up and
/// end it. Arguments and variables are bytes, because they may hold paths that are not UTF-8.
package enum ThisProcess {
  /// The arguments after the program's name, as bytes. `CommandLine.arguments` would damage paths
  /// that are not UTF-8.
  package static var arguments: [[UInt8]] {
    (0..<Int(CommandLine.argc)).dropFirst().compactMap { CommandLine.unsafeArgv[$0].map { bytes(of: $0) } }
  }

  package static var environment: [String: [UInt8]] {
    var variables: [String: [UInt8]] = [:]
    var cursor: UnsafeMutablePointer<UnsafeMutablePointer<CChar>?> = environ
    while let entry = cursor.pointee {
      let line: [UInt8] = bytes(of: entry)
      if let equals = line.firstIndex(of: UInt8(ascii: "=")) {
        variables[String(decoding: line[..<equals], as: UTF8.self)] = Array(line[(equals + 1)...])
      }
      cursor += 1
    }
    return variables
  }

  package static var id: Int32 { getpid() }

  package static var hostName: String {
    var name: [CChar] = Array(repeating: 0, count: Int(HOST_NAME_MAX) + 2)
    gethostname(&name, name.count - 1)
    return String(decoding: bytes(of: name), as: UTF8.self)
  }

  /// The user's home folder according to the user database. It is the fallback when `HOME` is not set.
  package static var accountHome: LocalPath? {
    getpwuid(getuid())?.pointee.pw_dir.map { LocalPath(bytes: bytes(of: $0)) }
  }

  /// The absolute path of the working folder, or `.` if that folder has been removed.
  package static var currentDirectory: LocalPath {
    guard let path = getcwd(nil, 0) else { return "." }
    defer { free(path) }
    return LocalPath(bytes: bytes(of: path))
  }

  package static var descriptorLimit: Int { Int(getdtablesize()) }

  /// Raises the soft limit on open descriptors to the hard limit. The usual soft limit of 1,024 is less than
  /// a busy receiver needs.
  package static func raiseDescriptorLimit() {
    var limit = rlimit()
    let resource = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
    guard getrlimit(resource, &limit) == 0 else { return }
    limit.rlim_cur = limit.rlim_max
    setrlimit(resource, &limit)
  }

  /// Limits `malloc` to two heaps that all threads share.
  ///
  /// By default, threads get separate heaps, and each heap retains the memory that was freed in it. Ferry's
  /// work moves between a few dozen threads, so with a long queue two shared heaps use a sixth less memory.
  package static func shareHeaps() { mallopt(M_ARENA_MAX, 2) }

  /// Disables Dispatch's logging, which otherwise writes to the system log each time it is denied raising a
  /// thread's priority. Call this method before any thread starts.
  package static func silenceDispatchLog() { setenv("LIBDISPATCH_LOG", "NO", 0) }

  /// Opens `/dev/null` on each of descriptors 0 to 2 that is closed. Otherwise a socket or database could get
  /// that number, and printed output would be written into it.
  package static func reserveStandardDescriptors() {
    for number: Int32 in 0...2 where fcntl(number, F_GETFD) == -1 { _ = open("/dev/null", O_RDWR) }
  }

  /// Restores the terminal and ends the process without running exit handlers, which would free libraries
  /// that other threads are still using.
  package static func exit(_ status: Int32) -> Never {
    Keyboard.restore()
    _exit(status)
  }

  /// Restores the terminal and ends the process with SIGPIPE. Tools conventionally end so when the reader of
  /// their output has exited, and shells print no error for it.
  package static func exitOnClosedPipe() -> Never {
    Keyboard.restore()
    Signal.closedPipe.performDefaultAction()
    _exit(128 + SIGPIPE)
  }

  private static func bytes(of text: UnsafePointer<CChar>) -> [UInt8] {
    Array(UnsafeRawBufferPointer(start: text, count: strlen(text)))
  }
}
