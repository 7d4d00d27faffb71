import NearbyPlatform

extension Settings {
  /// What to tell the user if the state folder is on a network or FUSE file system, and otherwise nil. The
  /// users of a database in WAL mode share memory, which two machines cannot do. Reading this property blocks.
  package var remoteStateRisk: (summary: String, remedy: String)? {
    guard (try? Directory(at: state))?.isRemote == true else { return nil }
    return (
      "\(state) is on a network or FUSE file system, where two machines that use it at once damage its databases",
      "If another machine mounts it too, set \(home == nil ? "XDG_STATE_HOME" : "--home") to a folder on a local disk."
    )
  }
}
