/// The settings that decide how long an item in the outbox settles, and which names are never sent. They are
/// part of `Settings`. The outbox obeys all of them, and other sends obey only `exclude`.
package struct OutboxRules: Sendable, Equatable {
  /// How long a file must stay unchanged after its last writer has closed it.
  package var fileSettle: Duration = .milliseconds(15)
  /// How long everything in a folder must stay unchanged before the folder is sent.
  package var folderSettle: Duration = .seconds(2)
  /// How long an empty file must stay unchanged. An empty file is often a placeholder that is about to be
  /// filled.
  package var emptyFileSettle: Duration = .seconds(2)
  /// How long an item must stay unchanged when Ferry cannot tell whether a writer has it open, as on a
  /// network file system.
  package var unleasedSettle: Duration = .seconds(3)
  /// Shell patterns for names that the outbox never sends. The defaults are the temporary and metadata files
  /// of editors, macOS, Windows, NAS boxes and sync tools.
  package var ignore: [String] = [
    ".*.sw?", ".#*", "#*#", "*~", ".~lock.*#", "~$*", ".goutputstream-*", ".DS_Store", "Thumbs.db",
    ".directory", ".Trash-*", ".nfs*", ".fuse_hidden*",
    "._*", ".AppleDouble", ".Spotlight-V100", ".Trashes", ".fseventsd", ".TemporaryItems", ".localized",
    "[Dd]esktop.ini", "ehthumbs.db", "$RECYCLE.BIN", "System Volume Information", "lost+found", ".Trash",
    "@eaDir", "@Recycle", "@Recently-Snapshot", ".@__thumb", "#recycle", "#snapshot",
    ".stfolder", ".stignore", ".stversions", ".syncthing.*", ".sync", ".sync_*.db*", ".dropbox",
    ".dropbox.cache",
  ]
  /// Shell patterns for the temporary names of files that are still being written, such as downloads.
  package var unfinished: [String] = [
    "*.part", "*.partial", "*.crdownload", "*.download", "*.opdownload", "*.filepart", "*.!qB", "*.tmp",
  ]

  /// Patterns for files and folders that are left out of every send, including sends from the outbox.
  package var exclude: [String] = []

  package init() {}
}
