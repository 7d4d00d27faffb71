extension ChildProcess {
  /// The most bytes that are read of one process's environment.
  private static let environmentLimit: Int = 8 << 20

  /// Returns each value with which a running process was given the environment variable `name`. That finds
  /// the children that have outlived an earlier run of this program, and their own children. Other users'
  /// processes are not visible. The call blocks.
  package static func inheritedValues(of name: String) -> Set<[UInt8]> {
    let prefix = Array("\(name)=".utf8)
    var values: Set<[UInt8]> = []
    for entry in (try? Directory(at: "/proc").names()) ?? [] {
      guard let id = Int32(String(decoding: entry, as: UTF8.self)),
        let variables = try? Input.file(at: "/proc/\(id)/environ")?.readToEnd(atMost: environmentLimit)
      else { continue }
      for variable in variables.split(separator: 0) where variable.starts(with: prefix) {
        values.insert(Array(variable.dropFirst(prefix.count)))
      }
    }
    return values
  }
}
