import Glibc

extension LocalPath {
  /// Another process that works in this folder or beneath it, or has something in it open. Such a process
  /// follows the folder when it is moved. Other users' processes cannot be seen. The path must be resolved.
  package func occupant() -> (id: Int32, name: String)? {
    guard let processes = try? Directory(at: "/proc"), let names = try? processes.names() else { return nil }
    let prefix: [UInt8] = bytes + "/".utf8
    func isInside(_ link: [UInt8], in folder: Directory) -> Bool {
      (try? folder.linkTarget(of: link)).map { $0 == bytes || $0.starts(with: prefix) } ?? false
    }
    for name in names {
      guard let id = Int32(String(decoding: name, as: UTF8.self)), id != getpid(),
        let process = try? processes.openDirectory(name),
        let open = try? process.openDirectory(Array("fd".utf8))
      else { continue }
      guard
        isInside(Array("cwd".utf8), in: process)
          || (try? open.names())?.contains(where: { isInside($0, in: open) }) == true
      else { continue }
      let program: [UInt8] = (try? process.linkTarget(of: Array("exe".utf8))) ?? []
      return (id, printable(LocalPath(bytes: program).name))
    }
    return nil
  }
}
