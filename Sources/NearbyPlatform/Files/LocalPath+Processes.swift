import Glibc

extension LocalPath {
  /// Returns the other processes that are using this folder's items, with one process for each item's name.
  ///
  /// A process uses an item if its working folder or one of its open files lies in the item. Such a process
  /// would keep using the item after a move. Other users' processes are not visible. This path must be
  /// absolute and free of symlinks.
  package func occupants() -> [[UInt8]: (id: Int32, name: String)] {
    guard let processes = try? Directory(at: "/proc"), let names = try? processes.names() else { return [:] }
    let prefix: [UInt8] = appending("").bytes
    var found: [[UInt8]: (id: Int32, name: String)] = [:]
    for name in names {
      guard let id = Int32(String(decoding: name, as: UTF8.self)), id != getpid(),
        let process = try? processes.openDirectory(name),
        let descriptors = try? process.openDirectory(Array("fd".utf8))
      else { continue }
      let workingFolder: [UInt8]? = try? process.symlinkTarget(of: Array("cwd".utf8))
      let numbers: [[UInt8]] = (try? descriptors.names()) ?? []
      let openPaths: [[UInt8]?] = numbers.map { try? descriptors.symlinkTarget(of: $0) }
      for case let target? in [workingFolder] + openPaths where target.starts(with: prefix) {
        let item: [UInt8] = Array(target.dropFirst(prefix.count).prefix { $0 != UInt8(ascii: "/") })
        guard found[item] == nil else { continue }
        let program: [UInt8] = (try? process.symlinkTarget(of: Array("exe".utf8))) ?? []
        found[item] = (id, printable(LocalPath(bytes: program).name))
      }
    }
    return found
  }
}
