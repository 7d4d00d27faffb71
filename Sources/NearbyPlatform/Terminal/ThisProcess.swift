import CNearbyLinux
import Glibc

/// What the system handed to this process.
package enum ThisProcess {
  /// The arguments after the program's name. `CommandLine.arguments` would damage paths that are not UTF-8.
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

  package static var hostName: String {
    var name: [CChar] = Array(repeating: 0, count: Int(HOST_NAME_MAX) + 2)
    gethostname(&name, name.count - 1)
    return String(decoding: bytes(of: name), as: UTF8.self)
  }

  /// The home folder in the user database, for when `HOME` is not set.
  package static var accountHome: LocalPath? {
    getpwuid(getuid())?.pointee.pw_dir.map { LocalPath(bytes: bytes(of: $0)) }
  }

  /// `.` when the folder has been removed.
  package static var currentDirectory: LocalPath {
    guard let path = getcwd(nil, 0) else { return "." }
    defer { free(path) }
    return LocalPath(bytes: bytes(of: path))
  }

  package static var descriptorLimit: Int { Int(getdtablesize()) }

  /// The usual soft limit of 1,024 descriptors is less than a busy receiver needs.
  package static func raiseDescriptorLimit() {
    var limit: rlimit = rlimit()
    let resource: __rlimit_resource_t = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
    guard getrlimit(resource, &limit) == 0 else { return }
    limit.rlim_cur = limit.rlim_max
    setrlimit(resource, &limit)
  }

  /// The C library gives each thread a heap of its own, which keeps what was freed in it. Work moves between a
  /// few dozen threads here, so with a long queue two shared heaps take a sixth less memory.
  package static func shareHeaps() { mallopt(M_ARENA_MAX, 2) }

  /// Dispatch tells the system log each time an ordinary user may not raise a thread's priority. Call this
  /// before any thread starts.
  package static func silenceDispatchLog() { setenv("LIBDISPATCH_LOG", "NO", 0) }

  /// Fills closed standard descriptors, so that no socket or database takes their number and gets our output.
  package static func reserveStandardDescriptors() {
    for number: Int32 in 0...2 where fcntl(number, F_GETFD) == -1 { _ = open("/dev/null", O_RDWR) }
  }

  /// Restores the terminal and ends at once. Exit handlers would free libraries that other threads still use.
  package static func exit(_ status: Int32) -> Never {
    Keyboard.restore()
    _exit(status)
  }

  /// Ends as a tool does whose reader has gone, which shells know to pass over in silence.
  package static func exitOnClosedPipe() -> Never {
    Keyboard.restore()
    Signal.closedPipe.performDefaultAction()
    _exit(128 + SIGPIPE)
  }

  private static func bytes(of text: UnsafePointer<CChar>) -> [UInt8] {
    Array(UnsafeRawBufferPointer(start: text, count: strlen(text)))
  }
}
