; The set-up program, for one user and without an administrator. installers/build.py gives the defines.
Target ${TARGET}
RequestExecutionLevel user
ManifestDPIAware true
SetCompressor /SOLID lzma

!include FileFunc.nsh
!include LogicLib.nsh
!include MUI2.nsh
!include Sections.nsh
!include WinVer.nsh
!include x64.nsh

!define APP "GPU Env Assistant"
!define LISTED "Software\Microsoft\Windows\CurrentVersion\Uninstall\gpuenv"
!define STATE "$LOCALAPPDATA\gpuenv"

Name "${APP}"
OutFile "${OUTPUT}"
InstallDir "$LOCALAPPDATA\Programs\${APP}"
InstallDirRegKey HKCU "${LISTED}" InstallLocation
BrandingText "${APP} ${VERSION}"

!define MUI_ICON "${ICON}"
!define MUI_UNICON "${ICON}"
!define MUI_FINISHPAGE_RUN "$INSTDIR\gpuenv-gui.exe"
!define MUI_FINISHPAGE_TEXT "$(Installed)"
!define MUI_WELCOMEFINISHPAGE_BITMAP "${PICTURE}"
; The usual text tells people to close their programs, and one of those may be training.
!define MUI_WELCOMEPAGE_TEXT "$(Welcome)"
!define MUI_COMPONENTSPAGE_NODESC
SpaceTexts none
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!define MUI_COMPONENTSPAGE_TEXT_TOP "$(RepairsStay)"
!insertmacro MUI_UNPAGE_COMPONENTS
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English
!insertmacro MUI_LANGUAGE SimpChinese
!insertmacro MUI_LANGUAGE TradChinese

LangString Welcome ${LANG_ENGLISH} "${APP} finds out why your code does not use your NVIDIA GPU, and offers a repair.$\n$\nIt is installed for you alone. Installing it changes neither your driver nor any Python, and other programs can stay open.$\n$\n$_CLICK"
LangString Welcome ${LANG_SIMPCHINESE} "${APP} 会查明你的代码为何没有使用 NVIDIA GPU，并提供修复。$\n$\n它只为你本人安装。安装不会改动驱动或任何 Python，其他程序也无需关闭。$\n$\n$_CLICK"
LangString Welcome ${LANG_TRADCHINESE} "${APP} 會查明你的程式碼為何沒有使用 NVIDIA GPU，並提供修復。$\n$\n它只為你本人安裝。安裝不會變更驅動程式或任何 Python，其他程式也不必關閉。$\n$\n$_CLICK"
LangString Installed ${LANG_ENGLISH} "It is installed. You will find it in the Start menu as ${APP}."
LangString Installed ${LANG_SIMPCHINESE} "安装完成。可以在“开始”菜单中找到 ${APP}。"
LangString Installed ${LANG_TRADCHINESE} "安裝完成。可以在「開始」功能表中找到 ${APP}。"
LangString RepairsStay ${LANG_ENGLISH} "The environments that it has made or repaired stay, and go on working."
LangString RepairsStay ${LANG_SIMPCHINESE} "它创建或修复过的环境都会保留，并可继续使用。"
LangString RepairsStay ${LANG_TRADCHINESE} "它建立或修復過的環境都會保留，並可繼續使用。"
LangString TooOld ${LANG_ENGLISH} "${APP} needs 64-bit Windows 10, version 1809 or later."
LangString TooOld ${LANG_SIMPCHINESE} "${APP} 需要 64 位 Windows 10 1809 或更高版本。"
LangString TooOld ${LANG_TRADCHINESE} "${APP} 需要 64 位元 Windows 10 1809 或更新版本。"
LangString Running ${LANG_ENGLISH} "${APP} is running. Close it, then try again."
LangString Running ${LANG_SIMPCHINESE} "${APP} 正在运行。请先关闭它，然后重试。"
LangString Running ${LANG_TRADCHINESE} "${APP} 正在執行。請先關閉它，再重試。"
LangString Taken ${LANG_ENGLISH} "$INSTDIR holds another program. Choose another folder."
LangString Taken ${LANG_SIMPCHINESE} "$INSTDIR 中已有其他程序。请选择别的文件夹。"
LangString Taken ${LANG_TRADCHINESE} "$INSTDIR 中已有其他程式。請選擇別的資料夾。"
LangString Purge ${LANG_ENGLISH} "Also its list of repairs, downloads and settings"
LangString Purge ${LANG_SIMPCHINESE} "同时删除修复记录、下载的文件和设置"
LangString Purge ${LANG_TRADCHINESE} "一併刪除修復記錄、下載的檔案和設定"

VIProductVersion "${NUMBERS}"
VIAddVersionKey /LANG=0 ProductName "${APP}"
VIAddVersionKey /LANG=0 FileDescription "${APP} set-up"
VIAddVersionKey /LANG=0 FileVersion "${VERSION}"
VIAddVersionKey /LANG=0 ProductVersion "${VERSION}"
VIAddVersionKey /LANG=0 LegalCopyright "MIT licence"

; A running program's file can't be opened for writing. It may be in the middle of a repair.
!macro RequireClosed PROGRAM
  ${DoWhile} ${FileExists} "$INSTDIR\${PROGRAM}"
    ClearErrors
    FileOpen $0 "$INSTDIR\${PROGRAM}" a
    ${IfNot} ${Errors}
      FileClose $0
      ${ExitDo}
    ${EndIf}
    MessageBox MB_RETRYCANCEL|MB_ICONEXCLAMATION "$(Running)" /SD IDCANCEL IDRETRY +2
    Abort
  ${Loop}
!macroend

; By name, so that a file which the user has saved there stays.
!macro RemoveProgram
  !insertmacro RequireClosed gpuenv-gui.exe
  !insertmacro RequireClosed gpuenv.exe
  RMDir /r "$INSTDIR\_internal"
  RMDir /r "$INSTDIR\licences"
  Delete "$INSTDIR\gpuenv-gui.exe"
  Delete "$INSTDIR\gpuenv.exe"
!macroend

Function .onInit
  ${IfNot} ${RunningX64}
  ${OrIfNot} ${AtLeastBuild} 17763
    MessageBox MB_ICONSTOP "$(TooOld)" /SD IDOK
    Abort
  ${EndIf}
FunctionEnd

Section
  ${IfNot} ${FileExists} "$INSTDIR\gpuenv.exe"
  ${AndIfNot} ${FileExists} "$INSTDIR\uninstall-gpuenv.exe"
    ${If} ${FileExists} "$INSTDIR\_internal"
    ${OrIf} ${FileExists} "$INSTDIR\licences"
      MessageBox MB_ICONSTOP "$(Taken)" /SD IDOK
      Abort
    ${EndIf}
  ${EndIf}
  !insertmacro RemoveProgram
  SetOutPath "$INSTDIR"
  WriteUninstaller "$INSTDIR\uninstall-gpuenv.exe"
  File /r "${FOLDER}\*"
  SetOutPath "$PROFILE" ; the shortcut's working folder
  CreateShortcut "$SMPROGRAMS\${APP}.lnk" "$INSTDIR\gpuenv-gui.exe"
  WriteRegStr HKCU "${LISTED}" DisplayName "${APP}"
  WriteRegStr HKCU "${LISTED}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${LISTED}" DisplayIcon "$INSTDIR\gpuenv-gui.exe"
  WriteRegStr HKCU "${LISTED}" InstallLocation "$INSTDIR"
  WriteRegStr HKCU "${LISTED}" UninstallString '"$INSTDIR\uninstall-gpuenv.exe"'
  WriteRegStr HKCU "${LISTED}" QuietUninstallString '"$INSTDIR\uninstall-gpuenv.exe" /S'
  WriteRegDWORD HKCU "${LISTED}" EstimatedSize ${KILOBYTES}
  WriteRegDWORD HKCU "${LISTED}" NoModify 1
  WriteRegDWORD HKCU "${LISTED}" NoRepair 1
SectionEnd

Section "un.${APP}"
  SectionIn RO
  !insertmacro RemoveProgram
  Delete "$INSTDIR\uninstall-gpuenv.exe"
  RMDir "$INSTDIR"
  Delete "$SMPROGRAMS\${APP}.lnk"
  DeleteRegKey HKCU "${LISTED}"
SectionEnd

; Toolkits stay, since environments use them. So do the backups, which lie in each environment.
Section /o "un.$(Purge)" History
  RMDir /r "${STATE}\journals"
  RMDir /r "${STATE}\logs"
  RMDir /r "${STATE}\Cache"
  Delete "${STATE}\settings.json"
  Delete "${STATE}\setup.json"
  RMDir "${STATE}"
SectionEnd

Function un.onInit
  ${un.GetParameters} $0
  ClearErrors
  ${un.GetOptions} $0 "/PURGE" $1
  ${IfNot} ${Errors}
    !insertmacro SelectSection ${History}
  ${EndIf}
FunctionEnd
