/// Returns the MIME type for a file name's extension. A phone uses the type to choose an icon, and to decide
/// whether the file goes to its gallery.
func mediaType(ofName name: String) -> String {
  let suffix: String = name.split(separator: ".").dropFirst().last?.lowercased() ?? ""
  return switch suffix {
  case "jpg", "jpeg": "image/jpeg"
  case "png", "gif", "webp", "heic", "heif", "avif", "bmp", "tiff": "image/\(suffix)"
  case "mp4", "webm", "mpeg": "video/\(suffix)"
  case "m4v": "video/mp4"
  case "mov": "video/quicktime"
  case "mkv": "video/x-matroska"
  case "mp3": "audio/mpeg"
  case "m4a": "audio/mp4"
  case "flac", "ogg", "wav", "aac": "audio/\(suffix)"
  case "txt", "md", "log": "text/plain"
  case "pdf", "zip", "json": "application/\(suffix)"
  case "apk": "application/vnd.android.package-archive"
  default: "application/octet-stream"
  }
}
