import Glibc

extension LocalPath {
  /// For the items in this folder, by name, another process that works in or beneath the item or has something
  /// in it open. Such a process follows the item when it is moved. Other users' processes cannot be seen.
  /// The path must be resolved.
  package func occupants() -> [[UInt8]: (id: Int32, name: String)] {
    guard let processes = try? Directory(at: "/proc"), let names = try? processes.names() else { return [:] }
    let prefix: [UInt8] = appending("").bytes
    var occupants: [[UInt8]: (id: Int32, name: String)] = [:]
    for name in names {
      guard let id = Int32(String(decoding: name, as: UTF8.self)), id != getpid(),
        let process = try? processes.openDirectory(name),
        let open = try? process.openDirectory(Array("fd".utf8))
      else { continue }
      let targets: [[UInt8]?] =
        [try? process.symlinkTarget(of: Array("cwd".utf8))]
        + ((try? open.names()) ?? []).map { try? open.symlinkTarget(of: $0) }
      for case let target? in targets where target.starts(with: prefix) {
        let item: [UInt8] = Array(target.dropFirst(prefix.count).prefix { $0 != UInt8(ascii: "/") })
        guard occupants[item] == nil else { continue }
        let program: [UInt8] = (try? process.symlinkTarget(of: Array("exe".utf8))) ?? []
        occupants[item] = (id, printable(LocalPath(bytes: program).name))
      }
    }
    return occupants
  }
}
